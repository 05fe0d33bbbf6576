from jobhost.cli import main

main(prog_name="jobhost")
