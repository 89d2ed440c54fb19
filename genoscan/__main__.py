from genoscan.cli.main import main

main()
