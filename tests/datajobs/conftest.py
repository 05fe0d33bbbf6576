import pytest

from jobhost import Jobhost, datajobs
from jobhost.host.supervisor import Server
from tests.support.lone_run import LoneRun
from tests.support.mariadb import MariaDb
from tests.support.steps import UsersDatabase


@pytest.fixture(autouse=True)
def _installed(monkeypatch):
    monkeypatch.setattr(Jobhost, "_install_features", lambda _self, host, site: datajobs.install(host, site))


@pytest.fixture(scope="session")
def mariadb():
    with MariaDb() as server:
        yield server


@pytest.fixture
def connect(app):
    return lambda name, url: app.config.update({f"JOBHOST_CONNECTION_{name.upper()}": url})


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def shop(request, tmp_path, connect):
    """The user's database, as the connection `shop`."""
    server = None if request.param == "sqlite" else request.getfixturevalue(request.param)
    database = UsersDatabase(server.new_database() if server else f"sqlite:///{tmp_path}/shop.sqlite")
    database.run("CREATE TABLE audit (note VARCHAR(100))")
    connect("shop", database.url)
    yield database
    if server:
        server.drop_database(database.url)


@pytest.fixture
def share(tmp_path, connect):
    """A folder, as the connection `share`."""
    (folder := tmp_path / "share").mkdir()
    connect("share", folder.as_uri())
    return folder


@pytest.fixture
def run(app, host):
    host.start(Server("test")).membership.joined.wait()
    with app.app_context():
        yield LoneRun()
