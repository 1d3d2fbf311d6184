dag_id: clipshard
schedule: "@daily"
# A retry goes on from the clips that are staged.
retries: 2
retry_delay_seconds: 300

# A Python that has clipshard, on Airflow's workers. It need not be Airflow's own.
python: /opt/clipshard/bin/python
# Or FlinkRunner or DataflowRunner, with that preset in `config` below.
runner: DirectRunner
output_path: gs://my-bucket/dataset

# Settings and Beam options for every split.
options:
  config: [dmvr]
  # If a larger share of the rows fails, the task fails and nothing is published.
  max_failure_rate: 0.05
  # Likewise if a larger share of the published records would leave, by a rule or by a manifest that was cut short.
  max_removed_rate: 0.1

# Built in this order, each with options of its own.
splits:
  train:
    csv_path: gs://my-bucket/lists/train.csv
  validation:
    csv_path: gs://my-bucket/lists/validation.csv
