import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.basics import accepts_connections, free_port, give_up, require, until

SYSTEM_PATH = "/usr/sbin:/usr/local/sbin"

# There is no SMTP client among these, so nothing can leave the machine.
SERVICES = """
127.0.0.1:{port} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
error unix - - n - - error
retry unix - - n - - error
virtual unix - n n - - virtual
anvil unix - - n - 1 anvil
proxymap unix - - n - - proxymap
postlog unix-dgram n - n - 1 postlogd
"""

SETTINGS = """
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file = {folder}/log
maillog_file_prefixes = {folder}
myhostname = relay.test
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mynetworks = 127.0.0.1/32
mydestination =
alias_maps =
relay_domains =
default_transport = error:5.7.1 Nothing is delivered outward
smtpd_peername_lookup = no
smtpd_reject_unlisted_recipient = no
virtual_mailbox_domains = example.com, x.test
virtual_mailbox_base = {maildirs}
virtual_mailbox_maps = inline:{{ shop@example.com=shop/, ada@x.test=ada/ }}
virtual_alias_maps = inline:{{ moved@x.test=gone@x.test }}
virtual_alias_domains =
virtual_uid_maps = static:{owner.pw_uid}
virtual_gid_maps = static:{owner.pw_gid}
transport_maps = inline:{{ {{ full@x.test = error:5.2.2 Mailbox full }}, {{ slow@x.test = retry:4.4.1 No answer }} }}
delay_warning_time = 1s
minimal_backoff_time = 1s
queue_run_delay = 1s
"""


def server_folder(name):
    """A folder that a server's unprivileged processes can enter, which pytest's is not."""
    if os.geteuid():
        give_up(f"only root can start {name}")
    (folder := Path(tempfile.mkdtemp(prefix=f"jobhost-{name}-"))).chmod(0o755)
    return folder


class Postfix:
    """A throwaway Postfix that accepts mail for anyone, and bounces what it then cannot put into `maildirs`."""

    def __init__(self, maildirs, extra=""):
        program = require("postfix", "postfix", SYSTEM_PATH)
        self._folder = folder = server_folder("postfix")
        self.port = free_port()
        self.url = f"smtp://127.0.0.1:{self.port}"
        (config := folder / "config").mkdir()
        (folder / "queue").mkdir()
        settings = SETTINGS.format(folder=folder, maildirs=maildirs, owner=pwd.getpwnam("nobody"))
        (config / "main.cf").write_text(settings + extra)
        (config / "master.cf").write_text(SERVICES.format(port=self.port))
        os.utime(config / "main.cf", (0, 0))  # Postfix waits for a file that is new to settle.
        subprocess.run([program, "-c", config, "post-install", "create-missing"], check=True, capture_output=True)
        ask = [require("postconf", "postfix", SYSTEM_PATH), "-c", config, "-h", "daemon_directory"]
        daemons = subprocess.run(ask, check=True, capture_output=True, text=True).stdout.strip()
        self._process = subprocess.Popen([f"{daemons}/master", "-c", config], start_new_session=True)
        until(lambda: accepts_connections(self.port), what="Postfix")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()
        print((self._folder / "log").read_text())  # Shown when the test fails.
        shutil.rmtree(self._folder)
