import shutil
import subprocess
from contextlib import contextmanager
from urllib.parse import quote

import trustme
from imapclient import IMAPClient

from tests.support.basics import accepts_connections, free_port, require, until
from tests.support.postfix import SYSTEM_PATH, server_folder

PASSWORD = "pä€ss/word"
TOKEN = "access-2"

SETTINGS = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
first_valid_uid = 1
mail_location = maildir:{folder}/mail/%n
passdb {{
  driver = static
  mechanisms = xoauth2
  args = password={token}
}}
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid=nobody gid=nogroup home={folder}/mail/%n
}}
service anvil {{
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


class Dovecot:
    """A throwaway IMAP server. Any user can sign in with `PASSWORD` or `TOKEN`, and has a Maildir in `maildirs`."""

    def __init__(self):
        program = require("dovecot", "dovecot-imapd", SYSTEM_PATH)
        self._folder = folder = server_folder("dovecot")
        self.port, self.tls_port = free_port(), free_port()
        self.maildirs, self.ca_file = folder / "mail", folder / "ca.pem"
        self.maildirs.mkdir()
        shutil.chown(self.maildirs, "nobody")
        (authority := trustme.CA()).cert_pem.write_to_path(self.ca_file)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        settings = SETTINGS.format(
            folder=folder, port=self.port, tls_port=self.tls_port, password=PASSWORD, token=TOKEN
        )
        (folder / "dovecot.conf").write_text(settings)
        self._process = subprocess.Popen([program, "-F", "-c", folder / "dovecot.conf"])
        until(lambda: accepts_connections(self.port), what="Dovecot")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)  # Its children may still be writing.

    def url(self, user, rest="", password=PASSWORD):
        return f"imap://{user}:{quote(password, safe='')}@127.0.0.1:{self.port}?ca_file={self.ca_file}{rest}"

    @contextmanager
    def inbox(self, user):
        with IMAPClient("127.0.0.1", self.port, ssl=False) as client:
            client.plain_login(user, PASSWORD)
            client.select_folder("INBOX")
            yield client
