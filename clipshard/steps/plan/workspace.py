"""All that the steps which make clips know of their build."""

import dataclasses
import uuid
from dataclasses import dataclass

from clipshard import storage
from clipshard.settings import Settings
from clipshard.steps.plan.recipe import Recipe
from clipshard.steps.plan.rules import Rules


@dataclass(frozen=True)
class Workspace:
    recipe: Recipe
    folder: str
    """Where clips and features are staged."""
    shots_folder: str
    run_id: str

    @classmethod
    def under(cls, work_path: str, settings: Settings, drops_short_clips: bool = False) -> "Workspace":
        """Return the workspace of a pipeline that publishes no split, and so applies neither `keep` nor duplicates."""
        folder, rules = storage.absolute(work_path), Rules(settings.min_seconds if drops_short_clips else None)
        recipe = dataclasses.replace(Recipe.of(settings), rules=rules)
        return cls(recipe, folder, storage.join(folder, "shots"), uuid.uuid4().hex)

    @property
    def settings(self) -> Settings:
        return self.recipe.settings
