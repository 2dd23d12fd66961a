from colony.cli.main import main

main()
