from jobhost import create_app

app = create_app()
