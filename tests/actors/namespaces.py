"""Hosts in Linux namespaces of their own, on a private bridge with no route out.

The bridge is in a namespace too, so the machine's own network is never touched. Each host has its
own process table, and whatever runs there ends with the `Network`, even if its program is killed.
"""

import fcntl
import os
import re
import select
import shutil
import signal
import struct
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "anytime_mpe"]
PORT = 6379
PATIENCE = 180
_OWN_PROCESSES = ["--pid", "--fork", "--mount-proc"]
_TRACED = "trace=bind,connect,sendto,sendmmsg"


def why_unavailable():
    """The reason why this system can't have a `Network`; or None."""
    for tool in ("unshare", "nsenter", "ip", "strace"):
        if not shutil.which(tool):
            return f"{tool} is not installed"
    script = "ip link add br0 type bridge && ip link add type veth && strace true"
    trial = ["unshare", "-rn", *_OWN_PROCESSES, "sh", "-c", script]
    if subprocess.run(trial, capture_output=True).returncode:
        return "this system allows no network namespaces, or no tracing in them"
    return None


class Namespace:
    """Kept by a process that waits for its standard input to close."""

    def __init__(self, unshare, environment):
        self.environment = environment
        # A shell, since a process table's first process has to collect the orphans.
        self._keeper = subprocess.Popen(
            [*unshare, *_OWN_PROCESSES, "sh", "-c", "ip link set lo up && echo && cat; exit"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._keeper.stdout.readline()
        first = psutil.Process(self._keeper.pid)
        while first.cmdline()[0] != "sh":
            [first] = first.children()
        self.pid = first.pid
        self.enter = ["nsenter", f"-t{self.pid}", "-U", "--preserve-credentials", "-n", "-p", "-m"]
        self.enter.append(f"--wd={ROOT}")

    def shell(self, script):
        return subprocess.check_output([*self.enter, "sh", "-ec", script], text=True)

    def processes(self):
        """All but the two that keep the namespace."""
        table = os.readlink(f"/proc/{self.pid}/ns/pid")
        found = []
        for process in psutil.process_iter():
            try:
                if os.readlink(f"/proc/{process.pid}/ns/pid") == table:
                    is_keeper = process.pid == self.pid or process.name() == "cat"
                    found += [] if is_keeper or process.status() == "zombie" else [process]
            except (OSError, psutil.Error):
                continue
        return found

    def close(self):
        self._keeper.communicate()


class Program:
    """A command on a host, with its output in a file."""

    def __init__(self, host, command, log, trace, environment):
        self.log = log
        self._depth = 2 if trace else 1
        if trace:
            command = [
                "strace",
                "-fqq",
                "--seccomp-bpf",
                "-s0",
                "-e",
                _TRACED,
                "-o",
                trace,
                *command,
            ]
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [*host.enter, *map(str, command)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=host.environment | environment,
                text=True,
            )

    @property
    def output(self):
        return self.log.read_text()

    def wait_for(self, text, seconds=PATIENCE):
        until = time.monotonic() + seconds
        while True:
            is_over = self.process.poll() is not None or time.monotonic() > until
            if text in self.output:
                return self
            assert not is_over, f"No {text!r} in: {self.output}"
            time.sleep(0.05)

    def tell(self, line=""):
        print(line, file=self.process.stdin, flush=True)

    def send(self, number):
        """Signal the command itself, and neither nsenter nor strace."""
        process = psutil.Process(self.process.pid)
        for _ in range(self._depth):
            process = process.children()[0]
        process.send_signal(number)

    def finish(self, seconds=PATIENCE):
        self.process.communicate(timeout=seconds)
        return self.process.returncode

    def stop(self, number=signal.SIGTERM):
        self.send(number)
        return self.finish()


class Host(Namespace):
    def __init__(self, network, number):
        super().__init__([*network.enter, "unshare", "-n"], network.environment)
        self.address = f"198.51.100.{number}"  # a range that is kept for examples
        self.port = f"port{number}"  # its end at the bridge
        self._network = network

    def start(self, *command, **environment):
        network = self._network
        log = network.folder / f"{len(network.programs)}.log"
        trace = network.is_traced and log.with_suffix(".trace")
        network.programs.append(Program(self, command, log, trace, environment))
        return network.programs[-1]

    def start_node(self, *options, **environment):
        """The head on the first host; on any other, a node that joins it."""
        head = self._network.hosts[0]
        role = ["--head"] if self is head else ["--join", f"{head.address}:{PORT}"]
        return self.start(*COMMAND, "node", *role, "--cpus", 1, *options, **environment)

    def counters(self):
        """The kernel's, such as ``Ip:OutNoRoutes``."""
        lines = [line.split() for line in self.shell("cat /proc/net/snmp").splitlines()]
        return {
            names[0] + name: int(value)
            for names, values in zip(lines[::2], lines[1::2], strict=True)
            for name, value in zip(names[1:], values[1:], strict=True)
        }


class Network(Namespace):
    """``size`` hosts. A packet between two takes ``delay`` seconds, and the reply as long."""

    def __init__(self, folder, size=3, delay=0.0, is_traced=False):
        environment = {n: v for n, v in os.environ.items() if not n.startswith("RAY_")}
        self.token_file = folder / "token"
        environment["RAY_AUTH_TOKEN_PATH"] = str(self.token_file)
        super().__init__(["unshare", "-rn"], environment)
        self.folder, self.is_traced, self.programs = folder, is_traced, []
        self.hosts = [Host(self, number + 1) for number in range(size)]
        self.shell("ip link add bridge0 up type bridge")
        for host in self.hosts:
            self._link(host, delay / 2)
            self.connect(host)
            host.shell(f"ip address add {host.address}/24 dev eth0; ip link set eth0 up")

    def _link(self, host, delay):
        if delay:
            command = [sys.executable, "-P", __file__, host.port, "eth0", str(delay)]
            relay = subprocess.Popen([*self.enter, *command], stdout=subprocess.PIPE)
            assert relay.stdout.readline(), "a delay needs /dev/net/tun"
        else:
            self.shell(f"ip link add {host.port} type veth peer name eth0")
        # The host's first process has another number in the bridge's process table.
        numbers = re.search(r"NSpid:(.*)", Path(f"/proc/{host.pid}/status").read_text())[1].split()
        self.shell(f"ip link set eth0 netns {numbers[-2]}")

    def connect(self, host):
        self.shell(f"ip link set {host.port} master bridge0 up")

    def cut_off(self, host):
        """Its packets vanish, and neither side is told."""
        self.shell(f"ip link set {host.port} nomaster")

    def traced(self, call):
        """The IP addresses that were given to this system call, on any host."""
        found = set()
        for trace in self.folder.glob("*.trace"):
            for line in re.findall(rf"\b(?:{call})\(.*AF_INET.*", trace.read_text()):
                found.update(re.findall(r'(?:inet_addr\(|AF_INET6, )"(?:::ffff:)?([^"]+)"', line))
        return found

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for namespace in (*self.hosts, self):
            namespace.close()
        for program in self.programs:
            program.process.kill()
            program.process.wait()


def _tap(name):
    set_interface, tap_without_header = 0x400454CA, 0x1002
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, set_interface, struct.pack("16sH22x", name.encode(), tap_without_header))
    return device


def _relay(one, other, delay):
    """A link that holds each frame back, for kernels that lack netem."""
    peer = {one: other, other: one}
    held = deque()
    print(flush=True)
    while True:
        pause = max(held[0][0] - time.monotonic(), 0) if held else None
        for device in select.select(peer, [], [], pause)[0]:
            held.append((time.monotonic() + delay, peer[device], os.read(device, 65536)))
        while held and held[0][0] <= time.monotonic():
            with suppress(OSError):  # that end is not up yet
                os.write(*held.popleft()[1:])


if __name__ == "__main__":
    with suppress(OSError):  # the host has gone, and its end of the link with it
        _relay(_tap(sys.argv[1]), _tap(sys.argv[2]), float(sys.argv[3]))
