"""Builds a dataset's splits one after another, then verifies them.

Copy this file and clipshard_dag.yaml into Airflow's DAG folder, and edit the YAML file.
"""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml
from airflow.providers.apache.beam.operators.beam import BeamRunPythonPipelineOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, chain

PLAN = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
# Nobody watches a scheduled run, so a manifest that was cut short must not empty the dataset.
GUARDS = {"max_removed_rate": 0.1}
# These are given once for each value. Of any other flag only the last would count.
REPEATED = re.compile(r"config|label|resource_hint|extra_package|environment_option|beam_plugin|gcp_oauth_scope")


def flag_value(name: str, value: object) -> object:
    """Return an option of the YAML file in a form that the operator passes on whole."""
    if value is None:
        return ""  # The operator would pass the bare flag, which turns a switch on.
    if value is False:
        return "false"  # The operator drops a false, and a preset's true would then stand.
    items = value if isinstance(value, list) else [value]
    if name == "features" and any(isinstance(item, dict) for item in items):
        raise ValueError("A flag can't hold a feature's options. Put them in a YAML file, and name that in config.")
    if isinstance(value, list) and not REPEATED.fullmatch(name.removesuffix("s")):
        return ("x" if name == "size" else ",").join(map(str, value))
    return value


def job_name(split: str) -> str:
    """Return a name of lower-case letters, digits and hyphens, which is all that Dataflow takes."""
    return "-".join(["build", *re.findall("[a-z0-9]+", split.lower())])


def build(split: str) -> BeamRunPythonPipelineOperator:
    options = GUARDS | PLAN["options"] | PLAN["splits"][split] | {"split": split, "output_path": PLAN["output_path"]}
    options = {name: flag_value(name, value) for name, value in options.items()}
    dataflow = None
    if PLAN["runner"] == "DataflowRunner":
        # The operator follows the job itself once it has the id, and no longer reads what the launcher prints.
        options["no_wait_until_finish"] = True
        dataflow = {"project_id": options.pop("project"), "location": options.pop("region")}
        dataflow["job_name"] = options.pop("job_name", job_name(split))
    return BeamRunPythonPipelineOperator(
        task_id=f"build_{split}",
        runner=PLAN["runner"],
        # It runs `INTERPRETER OPTIONS FILE FLAGS`, so the command's name takes the file's place.
        py_interpreter=PLAN["python"],
        py_options=["-P", "-m", "clipshard.pipeline"],
        py_file="build",
        pipeline_options=options,
        dataflow_config=dataflow,
    )


with DAG(
    PLAN["dag_id"],
    schedule=PLAN["schedule"],
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,
    # A second build of a split would take it over from the first.
    max_active_runs=1,
    default_args={"retries": PLAN["retries"], "retry_delay": timedelta(seconds=PLAN["retry_delay_seconds"])},
) as dag:
    verify = BashOperator(
        task_id="verify",
        bash_command='"$CLIPSHARD_PYTHON" -P -m clipshard.pipeline verify "$CLIPSHARD_OUTPUT"',
        env={"CLIPSHARD_PYTHON": PLAN["python"], "CLIPSHARD_OUTPUT": PLAN["output_path"]},
        append_env=True,
    )
    # In turn, so that the first split always gives the labels their numbers.
    chain(*map(build, PLAN["splits"]), verify)
