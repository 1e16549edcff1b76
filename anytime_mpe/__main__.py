from anytime_mpe.cli import main

main()
