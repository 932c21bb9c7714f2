# The settings of `fewface run --profile slurm`. The rules state their own threads, memory and time.
executor: slurm
jobs: 100
cores: 4  # The most cores that one job may use. A timed sweep reserves this many.
latency-wait: 60
# default-resources:
#   slurm_account: my-account
#   slurm_partition: my-partition
