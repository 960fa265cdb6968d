"""The CPU personality pins containers, so a core that is handed out twice can be seen from inside them."""

from dra_conformance import Drivers, Feature, Measure, Needs, Workloads, check, expected, shared_cores

KEP = "https://github.com/kubernetes/enhancements/issues/5517"


@check("ACCT-012", "Claims for different cores pin their containers to different cores", source=KEP)
def test_disjoint_cores(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start_per_core()

    pods = [workloads.running_pod(claim=driver.claim()) for _ in range(2)]

    cores = {pod.name: pod.allowed_cores() for pod in pods}
    for pod in pods:
        allocated = pod.allocated_device().name
        assert [f"cpu-{core}" for core in cores[pod.name]] == [allocated], expected(
            f"{pod} to run on the core of {allocated} alone", cores[pod.name]
        )
    assert shared_cores(cores) == {}, expected("the pods to run on different cores", cores)


@check(
    "ACCT-013", "A driver that gives one core to two containers is caught, and Kubernetes does not notice", source=KEP
)
def test_core_given_twice(drivers: Drivers, workloads: Workloads, measure: Measure) -> None:
    driver = drivers.start_per_core()
    driver.double_book_cpus()

    first, second = (workloads.running_pod(claim=driver.claim()) for _ in range(2))

    device = first.allocated_device()
    assert device != second.allocated_device(), (
        f"Expected different devices for {first} and {second}, but both have {device.name}."
    )
    shared = shared_cores({pod.name: pod.allowed_cores() for pod in (first, second)})
    measure("cores held twice", len(shared))
    assert shared == {drivers.cores()[0]: [first.name, second.name]}, expected(
        "both pods to run on the first core, and to share no other", shared
    )


@check(
    "ACCT-014",
    "Shares of consumable capacity are pinned to different cores, and a pod without a claim still runs on all",
    source=KEP,
    needs=Needs(features=(Feature.CONSUMABLE_CAPACITY,)),
    takes=6,
)
def test_portions_are_pinned(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start_consumable()

    first, second = (workloads.running_pod(claim=driver.claim(capacity={"cpu": 1})).allowed_cores() for _ in range(2))

    assert len(first) == 1, expected("the first pod to run on one core", first)
    assert len(second) == 1, expected("the second pod to run on one core", second)
    assert first != second, expected("the pods to run on different cores", [first, second])
    plain = workloads.running_pod().allowed_cores()
    assert first | second <= plain, expected("a pod without a claim to run on the claimed cores too", plain)
