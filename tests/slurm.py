"""A Slurm cluster of two nodes with a core each, on loopback, that lasts for a block."""

import getpass
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support import BIN, free_port

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "srun")
OPTIONS = (
    "--profile slurm --cores 1 --slurm-status-command squeue --slurm-init-seconds-before-status-checks 6"
)
NODES = ("one", "two")


@contextmanager
def cluster():
    """Gives the variables that lead Slurm's commands to it, and a function for each ended job's node."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as daemons:
        folder, user, host = Path(name), getpass.getuser(), socket.gethostname().partition(".")[0]
        settings = {
            "ClusterName": "test",
            "SlurmctldHost": f"{host}(127.0.0.1)",
            "SlurmctldPort": free_port(),
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "AuthInfo": f"socket={folder}/munge",
            "SlurmUser": user,
            "SlurmdUser": user,
            "StateSaveLocation": folder,
            "SlurmctldPidFile": folder / "controller.pid",
            "SlurmdPidFile": folder / "%n.pid",
            "SlurmdSpoolDir": folder / "%n",
            "SlurmdParameters": "config_overrides",
            "SchedulerParameters": "batch_sched_delay=0",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "MpiDefault": "none",
            "MinJobAge": 86400,
            "JobCompType": "jobcomp/filetxt",
            "JobCompLoc": folder / "ended",
        }
        lines = [f"{key}={value}" for key, value in settings.items()]
        alike = f"NodeHostname={host} NodeAddr=127.0.0.1 CPUs=1 RealMemory=8000"
        lines += [f"NodeName={node} Port={free_port()} {alike}" for node in NODES]
        (folder / "slurm.conf").write_text("\n".join([*lines, "PartitionName=all Nodes=ALL Default=YES\n"]))
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(128))
        # Snakemake's executor drops Slurm's variables within a job.
        (folder / "srun").write_text(
            f'#!/bin/sh\nSLURM_CONF={folder}/slurm.conf exec {shutil.which("srun")} "$@"\n'
        )
        (folder / "srun").chmod(0o700)
        variables = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": f"{folder}:{BIN}:{os.environ['PATH']}"}
        log = daemons.enter_context((folder / "log").open("w"))

        def start(*command):
            process = daemons.enter_context(
                subprocess.Popen(command, env=os.environ | variables, stdout=log, stderr=log)
            )
            daemons.callback(process.terminate)

        def wait_for(condition):
            for _ in range(120):
                if condition():
                    return
                time.sleep(0.25)
            raise TimeoutError((folder / "log").read_text())

        def states():
            return subprocess.run(
                ["sinfo", "-hNo", "%t"], env=os.environ | variables, capture_output=True
            ).stdout.split()

        files = {"socket": "munge", "key-file": "key", "pid-file": "munge.pid", "seed-file": "seed"}
        start(
            "munged",
            "--foreground",
            "--force",
            *(f"--{option}={folder / own}" for option, own in files.items()),
        )
        wait_for((folder / "munge").exists)
        start("slurmctld", "-D")
        for node in NODES:
            start("slurmd", "-D", "-N", node)
        wait_for(lambda: states() == [b"idle"] * len(NODES))
        yield variables, lambda: re.findall(r" NodeList=(\w+)", (folder / "ended").read_text())
