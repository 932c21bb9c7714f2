# fewface run --profile cluster-generic. As shipped, it "submits" each job to a background process here.
# For a real queue, replace the command. It is given the job's script, and must print the job's id:
#   qsub -terse -cwd -V -pe smp {threads} -l mem_free={resources.mem_mb}M -l h_rt=0:{resources.runtime}:0
# Also set `cluster-generic-cancel-cmd: qdel`, so that a run that you stop takes its jobs along.
executor: cluster-generic
cluster-generic-submit-cmd: sh -c 'nohup sh "$0" >/dev/null 2>&1 & echo $!'
jobs: 2
cores: 2  # the most for one job; a timed sweep reserves this many
latency-wait: 60
seconds-between-status-checks: 1
