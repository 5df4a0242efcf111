from gossip.cli.main import main

main()
