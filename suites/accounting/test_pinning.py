"""The CPU personality pins containers, so a core that is handed out twice can be seen from inside them."""

from dra_conformance import Drivers, Feature, Measure, Needs, Workloads, check, shared_cores

KEP = "https://github.com/kubernetes/enhancements/issues/5517"


@check("ACCT-012", "Claims for different cores pin their containers to different cores", source=KEP)
def test_disjoint_cores(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start_per_core()

    pods = [workloads.running_pod(claim=driver.claim()) for _ in range(2)]

    cores = {pod.name: pod.allowed_cores() for pod in pods}
    for pod in pods:
        assert [f"cpu-{core}" for core in cores[pod.name]] == [pod.allocated_device().name]
    assert shared_cores(cores) == {}


@check(
    "ACCT-013", "A driver that gives one core to two containers is caught, and Kubernetes does not notice", source=KEP
)
def test_core_given_twice(drivers: Drivers, workloads: Workloads, measure: Measure) -> None:
    driver = drivers.start_per_core()
    driver.double_book_cpus()

    first, second = (workloads.running_pod(claim=driver.claim()) for _ in range(2))

    assert first.allocated_device() != second.allocated_device()
    shared = shared_cores({pod.name: pod.allowed_cores() for pod in (first, second)})
    measure("cores held twice", len(shared))
    assert shared == {drivers.cores()[0]: [first.name, second.name]}


@check(
    "ACCT-014",
    "Portions of consumable capacity are pinned apart, and a plain pod still runs on all of them",
    source=KEP,
    needs=Needs(features=(Feature.CONSUMABLE_CAPACITY,)),
    takes=6,
)
def test_portions_are_pinned(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start_consumable()

    first, second = (workloads.running_pod(claim=driver.claim(capacity={"cpu": 1})).allowed_cores() for _ in range(2))

    assert (len(first), len(second)) == (1, 1)
    assert first != second
    assert first | second <= workloads.running_pod().allowed_cores()
