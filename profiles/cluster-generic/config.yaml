# The settings of `fewface run --profile cluster-generic`. As shipped, each job is "submitted" to a background
# process on this machine.
# For a real queue, replace the command. It is given the job's script, and must print the job's id:
#   qsub -terse -cwd -V -pe smp {threads} -l mem_free={resources.mem_mb}M -l h_rt=0:{resources.runtime}:0
# Also set `cluster-generic-cancel-cmd: qdel`, so that stopping a run cancels its jobs.
executor: cluster-generic
cluster-generic-submit-cmd: sh -c 'nohup sh "$0" >/dev/null 2>&1 & echo $!'
jobname: "{name}.{wildcards}.{jobid}.sh"
jobs: 2
cores: 2  # The most cores that one job may use. A timed sweep reserves this many.
latency-wait: 60
seconds-between-status-checks: 1
