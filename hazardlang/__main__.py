from hazardlang.cli import main

main()
