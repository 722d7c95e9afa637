#!/usr/bin/env bash
#SBATCH --job-name=dbicl
#SBATCH --cpus-per-task=1
#SBATCH --mem=4G
#SBATCH --time=12:00:00
#SBATCH --requeue
#
# Usage, from an environment that has dbicl:  sbatch run.sbatch INPUT RESULT.zarr [options of dbicl run]
#
# This job holds the scheduler. It submits a job for each worker, as many as there is work for.
# If the time limit ends it, submit the same line again: the run resumes from its checkpoint.
set -euo pipefail

input=${1:?Name the input.}
result=${2:?Name the result.}
shift 2

# Options given to this script come last, and so override these.
exec dbicl run "$input" -o "$result" --checkpoint "${result%/}.checkpoint" \
    --slurm 20 --threads 4 --memory-limit 8GB "$@"
