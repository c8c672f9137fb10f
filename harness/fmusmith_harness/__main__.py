from fmusmith_harness.cli import main

main()
