from tfshape.cli.main import run

run()
