"""Each public name is a promise for good. This list may grow, and never shrink."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
ERRORS = ["BuildError", "ClipshardError", "DatasetError", "StorageError", "UsageError", "VideoError"]
PUBLIC = {
    "clipshard/__init__.py": {*ERRORS, "Dataset", "Mix", "index", "load_video"},
    "clipshard/readers/__init__.py": {"audioset", "pytorch", "tf_data"},
    "clipshard/readers/audioset.py": {"load_windows"},
    "clipshard/readers/pytorch/__init__.py": {"ClipDataset", "ClipStream", "FramePairDataset", "collate", "loader"},
    "clipshard/readers/tf_data.py": {"from_list", "load", "load_audioset"},
    "pipeline/__init__.py": {"build"},
    "transforms/__init__.py": {
        "AddFeatures",
        "BuildExamples",
        "ExtractClips",
        "ReadDataset",
        "ReadManifest",
        "WriteShards",
    },
}


def test_only_deliberate_names_are_public_and_the_manual_has_each():
    found = {
        str(path.relative_to(ROOT)): set(ast.literal_eval(node.value))
        for folder in ("clipshard", "pipeline", "transforms")
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
    }
    assert found == PUBLIC
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert [name for names in PUBLIC.values() for name in names if name not in manual] == []
