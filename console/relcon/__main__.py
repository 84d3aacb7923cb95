from relcon.cli.main import main

main()
