from dra_conformance.cli import main

main()
