from vf_tui.cli.main import main

main()
