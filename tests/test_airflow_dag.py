"""What the DAG hands to Airflow's operator. tests/cluster runs it in a real Airflow."""

import re
import runpy
import shutil
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import yaml

from clipshard.settings.config import resolve

DAG = Path(__file__).parents[1] / "deploy/airflow/clipshard_dag.py"


@pytest.fixture
def first_task(tmp_path, monkeypatch):
    """Returns the arguments of the first build's operator, under changes to the YAML file."""
    airflow = MagicMock()
    for module in re.findall(r"^from (airflow\S+)", DAG.read_text(), re.MULTILINE):
        monkeypatch.setitem(sys.modules, module, airflow)

    def load(**changes):
        plan = yaml.safe_load(DAG.with_suffix(".yaml").read_text()) | changes
        (tmp_path / "clipshard_dag.yaml").write_text(yaml.safe_dump(plan))
        runpy.run_path(shutil.copy(DAG, tmp_path))
        return airflow.BeamRunPythonPipelineOperator.call_args_list[0].kwargs

    return load


@pytest.mark.parametrize(("options", "rate"), [({}, 0.1), ({"max_removed_rate": 1}, 1)])
def test_removals_are_guarded_unless_the_user_says_otherwise(first_task, options, rate):
    assert first_task(options=options)["pipeline_options"]["max_removed_rate"] == rate


def test_lists_mean_as_flags_what_they_mean_in_yaml(first_task):
    settings = {"features": ["log_mel:ast", "quality"], "context_columns": ["a", "b"], "size": [96, 128]}
    flags = first_task(options=settings | {"config": ["dmvr", "flink"], "labels": ["a=b"]})["pipeline_options"]
    assert all(isinstance(flags[name], str) for name in settings)  # The operator would repeat a list's flag.
    assert resolve({name: flags[name] for name in settings}) == resolve(settings)
    assert (flags["config"], flags["labels"]) == (["dmvr", "flink"], ["a=b"])


def test_an_empty_option_stays_empty_and_turns_no_switch_on(first_task):
    assert first_task(options={"overwrite": None})["pipeline_options"]["overwrite"] == ""


def test_a_feature_with_options_is_sent_to_a_config_file(first_task):
    with pytest.raises(ValueError, match="Put them in a YAML file"):
        first_task(options={"features": [{"kind": "log_mel", "name": "mel"}]})


@pytest.mark.parametrize(("split", "name"), [("Train.v2", "build-train-v2"), ("val_", "build-val")])
def test_any_split_gives_a_job_name_that_dataflow_takes(first_task, split, name):
    task = first_task(runner="DataflowRunner", options={"project": "p", "region": "r"}, splits={split: {}})
    assert task["dataflow_config"]["job_name"] == name
