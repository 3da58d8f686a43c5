from nsim_jax.cli.main import main

main(prog_name="nsim")
