"""All that the steps which make clips know of their build."""

import uuid
from dataclasses import dataclass

from clipshard import storage
from clipshard.settings import Settings
from clipshard.steps.plan.recipe import Recipe


@dataclass(frozen=True)
class Workspace:
    recipe: Recipe
    folder: str
    """Where clips and features are staged."""
    shots_folder: str
    run_id: str

    @classmethod
    def under(cls, work_path: str, settings: Settings) -> "Workspace":
        """Return the workspace of a pipeline that publishes no split."""
        folder = storage.absolute(work_path)
        return cls(Recipe.of(settings), folder, storage.join(folder, "shots"), uuid.uuid4().hex)

    @property
    def settings(self) -> Settings:
        return self.recipe.settings
