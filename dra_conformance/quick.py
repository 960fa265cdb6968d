"""The checks of `run --quick`: those of the conformance suite that find the most faults for their time.

Most of them read the ResourceSlices or call the driver's socket, which takes a second. None waits for a timer of the
kubelet or of the Go helper. Discovery has already run pods, and reports a failure of any check that these rest on.
"""

QUICK = (
    *("REG-001", "REG-002", "REG-003", "INV-001", "INV-002", "INV-003", "INV-012", "INV-013"),
    "LIFE-014",
    *(f"RPC-{number:03}" for number in (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 15, 16, 20, 22)),
    *("REC-005", "REC-011", "CAP-001", "DEV-001", "DEV-003"),
)
