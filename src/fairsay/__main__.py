from fairsay.cli import main

main()
