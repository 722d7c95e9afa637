"""Applies the manifests to a real API server with the Dask operator.

There is no kubelet, so each container's command runs as a plain process, with folders for its volumes.
"""

import json
import re
import shutil
import tomllib
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

import dbicl

pytestmark = pytest.mark.cluster

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy" / "kubernetes"
NOTEBOOK = """
import sys, dbicl, distributed
client = distributed.Client("tcp://dbicl-scheduler.dbicl:8786")
dbicl.find(sys.argv[1], partition_rows=300).save(sys.argv[2])
"""


class Kubernetes:
    def __init__(self, sandbox):
        self.sandbox = sandbox

    def kubectl(self, *arguments, **options):
        return self.sandbox.run("kubectl", "--cache-dir=kubectl", "-n", "dbicl", *arguments, **options)

    def get(self, kind, **labels):
        selector = ",".join(f"dask.org/{name.replace('_', '-')}={value}" for name, value in labels.items())
        return json.loads(self.kubectl("get", kind, "-l", selector, "-o", "json").stdout)["items"]

    def pods(self, cluster):
        """The scheduler's pod, and then the workers', as the operator asked for them."""
        parts = [
            self.get("deployments", cluster_name=cluster, component=part) for part in ("scheduler", "worker")
        ]
        return [each["spec"]["template"] for part in parts for each in part] if all(parts) else []

    def report(self, pod, **status):
        """Say what a kubelet would."""
        change = json.dumps({"status": status})
        self.kubectl("patch", "pod", pod["metadata"]["name"], "--subresource=status", "-p", change)

    def start(self, pod):
        (container,) = pod["spec"]["containers"]
        name = pod["metadata"]["name"]
        folders = {"data": self.sandbox.folder / "data", "scratch": self.sandbox.folder / name}
        folders["scratch"].mkdir(exist_ok=True)

        def mounted(text):
            for mount in container["volumeMounts"]:
                text = re.sub(rf"(^|(?<==)){mount['mountPath']}\b", str(folders[mount["name"]]), text)
            return text

        variables = {variable["name"]: mounted(variable["value"]) for variable in container["env"]}
        words = [*container["command"], *container["args"]]
        command = [re.sub(r"\$\((\w+)\)", lambda match: variables[match[1]], mounted(word)) for word in words]
        # A pod's address is routable, and so is what Dask would look for. Here there is only loopback.
        on_loopback = ["--host=127.0.0.1"] if command[0] == "dask" else []
        return self.sandbox.start(name, *command, *on_loopback, env=variables)

    @contextmanager
    def running(self, cluster):
        processes = [self.start(pod) for pod in self.sandbox.until(lambda: self.pods(cluster))]
        try:
            yield
        finally:
            for process in processes:
                self.sandbox.kill(process)


def start_api_server(sandbox):
    client, peer = "http://127.0.0.1:2379", "http://127.0.0.1:2380"
    urls = [
        f"--listen-client-urls={client}",
        f"--advertise-client-urls={client}",
        f"--listen-peer-urls={peer}",
    ]
    sandbox.start("etcd", "etcd", "--data-dir=etcd", "--unsafe-no-fsync", *urls)
    sandbox.run("openssl", "genrsa", "-out", "accounts.key", 2048)
    (sandbox.folder / "tokens.csv").write_text("test-token,admin,admin,system:masters\n")
    options = f"""
        --etcd-servers={client} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port=6443
        --endpoint-reconciler-type=none --cert-dir=certificates --token-auth-file=tokens.csv
        --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
        --service-account-issuer=https://127.0.0.1 --service-cluster-ip-range=10.0.0.0/24
        --disable-admission-plugins=ServiceAccount
    """
    sandbox.start("apiserver", "kube-apiserver", *options.split())
    authority = str(sandbox.folder / "certificates" / "apiserver.crt")
    server = {"server": "https://127.0.0.1:6443", "certificate-authority": authority}
    configuration = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": "test-token"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    (sandbox.folder / "kubeconfig").write_text(json.dumps(configuration))
    sandbox.environment["KUBECONFIG"] = str(sandbox.folder / "kubeconfig")


@pytest.fixture(scope="module")
def kubernetes(sandbox, require, planted):
    require("etcd", "kube-apiserver", "kubectl", "kopf", "openssl")
    services = [f"{cluster}-scheduler.dbicl" for cluster in ("dbicl", "dbicl-run")]
    sandbox.name_loopback(*services, *(f"{service}.svc.cluster.local" for service in services))
    shutil.copytree(planted[0], sandbox.folder / "data" / "matrix.zarr")
    start_api_server(sandbox)
    kubernetes = Kubernetes(sandbox)
    sandbox.until(lambda: kubernetes.kubectl("get", "--raw=/readyz", check=False).returncode == 0)
    operator = Path(find_spec("dask_kubernetes").origin).parent / "operator"
    definitions = operator / "deployment" / "helm" / "dask-kubernetes-operator" / "crds"
    kubernetes.kubectl("apply", "--server-side", "-f", definitions)
    sandbox.until(
        lambda: (
            kubernetes.kubectl("wait", "--for=condition=established", "crd", "--all", check=False).returncode
            == 0
        )
    )
    kubernetes.kubectl("apply", "--validate=strict", "--warnings-as-errors", "-k", DEPLOY)
    sandbox.start(
        "operator", "kopf", "run", "-A", "--standalone", "-m", "dask_kubernetes.operator.controller"
    )
    return kubernetes


@pytest.fixture(scope="module")
def all_pods(kubernetes):
    until = kubernetes.sandbox.until
    runner = until(lambda: kubernetes.get("pods", component="job-runner"))
    return [*until(lambda: kubernetes.pods("dbicl")), *until(lambda: kubernetes.pods("dbicl-run")), *runner]


def selects(selector, labels):
    expressions = selector.get("matchExpressions", [])
    assert all(expression["operator"] == "Exists" for expression in expressions)
    has_keys = all(expression["key"] in labels for expression in expressions)
    return has_keys and selector.get("matchLabels", {}).items() <= labels.items()


def test_every_pod_has_limits_and_passes_the_restricted_standard(kubernetes, all_pods):
    def admitted(spec):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": spec}
        return kubernetes.kubectl("create", "--dry-run=server", "-f-", stdin=json.dumps(pod), check=False)

    for pod in all_pods:
        assert admitted(pod["spec"]).stderr == ""
        assert set(pod["spec"]["containers"][0]["resources"]["limits"]) == {"cpu", "memory"}
    assert "violates PodSecurity" in admitted({**all_pods[0]["spec"], "securityContext": {}}).stderr


def test_no_service_is_public_and_the_policies_admit_no_stranger(kubernetes, all_pods):
    policies = [policy["spec"] for policy in kubernetes.get("networkpolicies")]

    def may_reach(source, target):
        guards = [policy for policy in policies if selects(policy["podSelector"], target)]
        peers = [peer for policy in guards for rule in policy["ingress"] for peer in rule["from"]]
        nearby = [peer["podSelector"] for peer in peers if "namespaceSelector" not in peer]
        return not guards or any(selects(selector, source) for selector in nearby)

    for labels in (pod["metadata"]["labels"] for pod in all_pods):
        assert not may_reach({"app": "stranger"}, labels)
        assert all(may_reach(other["metadata"]["labels"], labels) for other in all_pods)
        assert may_reach({"dbicl-client": "true"}, labels) == (labels["dask.org/component"] == "scheduler")
    services = [service["spec"] for service in kubernetes.get("services")]
    assert [service["type"] for service in services] == ["ClusterIP"] * 2
    for service in services:
        assert sum(service["selector"].items() <= pod["metadata"]["labels"].items() for pod in all_pods) == 1


def test_the_job_runs_and_its_cluster_is_removed(kubernetes, all_pods, planted):
    sandbox, runner = kubernetes.sandbox, all_pods[-1]
    with kubernetes.running("dbicl-run"):
        assert kubernetes.start(runner).wait(600) == 0, sandbox.logs()
    planted[1](dbicl.open_result(sandbox.folder / "data" / "result.zarr"))
    kubernetes.report(runner, phase="Succeeded")
    sandbox.until(lambda: kubernetes.get("daskjobs")[0]["status"]["jobStatus"] == "Successful")
    sandbox.until(lambda: not kubernetes.get("daskclusters", cluster_name="dbicl-run"))


def test_a_notebook_connects_and_the_autoscaler_adds_workers(kubernetes, planted):
    sandbox = kubernetes.sandbox
    backlog = """
import time, distributed
futures = distributed.Client("tcp://dbicl-scheduler.dbicl:8786").map(time.sleep, [5] * 100, pure=False)
time.sleep(600)
"""
    with kubernetes.running("dbicl"):
        patient = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "300s", "DASK_DBICL__WORKER_TIMEOUT": "300s"}
        sandbox.run(
            "python", "-c", NOTEBOOK, sandbox.folder / "data" / "matrix.zarr", "found.zarr", env=patient
        )
        planted[1](dbicl.open_result(sandbox.folder / "found.zarr"), partition_rows=300)
        sandbox.start("backlog", "python", "-c", backlog)
        # The autoscaler asks only a scheduler whose pod is ready, and rests for a minute when it finds none.
        pod = {"apiVersion": "v1", "kind": "Pod", **kubernetes.pods("dbicl")[0]}
        kubernetes.kubectl("create", "-f-", stdin=json.dumps(pod))
        ready = [{"type": condition, "status": "True"} for condition in ("Ready", "ContainersReady")]
        kubernetes.report(pod, conditions=ready)
        kubernetes.kubectl("replace", "--force", "-f", DEPLOY / "autoscaler.yaml")
        sandbox.until(
            lambda: len(kubernetes.get("deployments", cluster_name="dbicl", component="worker")) > 2
        )


def test_the_dockerfile_copies_all_that_the_package_needs_to_build():
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    copied = {name for line in re.findall(r"^COPY (.+) \S+$", dockerfile, re.M) for name in line.split()}
    assert copied == {"pyproject.toml", project["name"], project["readme"], *project["license-files"]}
    assert set(re.search(r"/source\[(.+)\]", dockerfile)[1].split(",")) <= set(
        project["optional-dependencies"]
    )
    assert re.findall(r"^USER (.+)$", dockerfile, re.M) == ["1000"]
