"""A machine of the tests' own: it has no way out to any network, and all its processes end with it."""

import os
import signal
import socket
import subprocess
import time
from contextlib import suppress

from platformdirs import user_cache_path

PATIENCE = 300
SUBNET = "10.77.0"


def _bring_up(link, address):
    return f"ip addr add {address}/24 dev {link}; ip link set {link} up"


class Sandbox:
    def __init__(self, folder, search_path):
        self.folder = folder
        # One cache for all, so that no node or pod spends the tests' time compiling.
        self.kernels = os.environ.get("DBICL_CACHE_DIR") or str(user_cache_path("dbicl"))
        self.environment = {**os.environ, "PATH": search_path, "DBICL_CACHE_DIR": self.kernels}
        self._started = []

    def __enter__(self):
        self.name_loopback()
        # Without a second address, names do not resolve.
        set_up = 'ip link set lo up && ip addr add 127.0.0.2/8 dev lo && mount --bind "$0" /etc/hosts'
        own = ["--net", "--mount", "--pid", "--mount-proc", "--fork", "--kill-child"]
        # The first process reaps orphans, and ends when its input closes, as it does if the tests are killed.
        script = f"{set_up} && echo ready && cat; exit"
        self._holder = subprocess.Popen(
            ["unshare", *own, "bash", "-c", script, self.folder / "hosts"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self.environment,
        )
        assert self._holder.stdout.readline() == b"ready\n"
        return self

    def __exit__(self, *error):
        for process in self._started:
            self.kill(process)
        self._holder.communicate()

    def name_loopback(self, *names):
        (self.folder / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()} {' '.join(names)}\n")

    def add_hosts(self, *names):
        """Each has its own name, address and temporary folder. A bridge, eth0, joins them to this one."""
        addresses = {name: f"{SUBNET}.{number}" for number, name in enumerate(names, 2)}
        with (self.folder / "hosts").open("a") as hosts:
            hosts.writelines(f"{address} {name}\n" for name, address in addresses.items())
        (self.folder / "tmp").mkdir()
        self.environment["TMPDIR"] = str(self.folder / "tmp")
        self.run("sh", "-ec", f"ip link add eth0 type bridge; {_bring_up('eth0', f'{SUBNET}.1')}")
        for name, address in addresses.items():
            # Process 1 is the sandbox's first, whose network takes the cable's other end.
            script = f"""
                hostname {name}
                mount -t tmpfs none "$TMPDIR"
                ip link set lo up
                ip link add eth0 type veth peer name to-{name} netns 1
                {_bring_up("eth0", address)}
                echo $$ >{name}.starting && mv {name}.starting {name}.pid
                exec sleep infinity
            """
            self.start(name, "unshare", "--net", "--uts", "--mount", "sh", "-ec", script)
            self.until((self.folder / f"{name}.pid").exists)
            self.run("ip", "link", "set", f"to-{name}", "master", "eth0", "up")

    def on_host(self, name):
        """Put this before a command."""
        return [
            "nsenter",
            "--net",
            "--uts",
            "--mount",
            "-t",
            (self.folder / f"{name}.pid").read_text().strip(),
        ]

    def run(self, *command, check=True, stdin="", **where):
        ran = subprocess.run(
            **self._inside(command, **where), input=stdin, capture_output=True, text=True, timeout=PATIENCE
        )
        assert not (check and ran.returncode), f"{command}\n{ran.stdout}\n{ran.stderr}\n{self.logs()}"
        return ran

    def start(self, name, *command, **where):
        with (self.folder / f"{name}.log").open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self._started.append(subprocess.Popen(**self._inside(command, **where), **streams))
        return self._started[-1]

    def kill(self, process):
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (answer := condition()):
            assert time.monotonic() < deadline, self.logs()
            time.sleep(0.25)
        return answer

    def logs(self):
        logs = sorted(self.folder.rglob("*.log")) + sorted(self.folder.rglob("*.err"))
        return "\n".join(f"--- {log.name}\n{log.read_text(errors='replace')[-2000:]}" for log in logs)

    def _inside(self, command, env=None, cwd=None):
        spaces = f"/proc/{self._holder.pid}/ns"
        enter = [
            "nsenter",
            f"--net={spaces}/net",
            f"--mount={spaces}/mnt",
            f"--pid={spaces}/pid_for_children",
        ]
        return {
            "args": [*enter, "env", f"--chdir={cwd or self.folder}", *map(str, command)],
            "env": self.environment | (env or {}),
            "start_new_session": True,
        }
