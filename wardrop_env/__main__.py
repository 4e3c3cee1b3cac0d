from wardrop_env.cli import main

main()
