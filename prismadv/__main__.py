from prismadv.cli.main import main

main()
