import getpass
import os
import subprocess
from pathlib import Path

from tests.support.basics import accepts_connections, free_port, require, until


class Sshd:
    """A throwaway OpenSSH server that offers only SFTP, to the current user with a key of its own."""

    def __init__(self, folder, *sftp_options):
        program = require("sshd", "openssh-server", os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
        self.port, self.key_file, host_key = free_port(), folder / "client_key", folder / "host_key"
        for key in (self.key_file, host_key):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        self.public_key = host_key.with_suffix(".pub").read_text()
        self.fingerprint = subprocess.check_output(["ssh-keygen", "-lf", host_key], text=True).split()[1]
        if os.geteuid() == 0:  # Its service would have made this folder, without which it refuses to run as root.
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": host_key,
            "AuthorizedKeysFile": f"{self.key_file}.pub",
            "PidFile": "none",
            "StrictModes": "no",
            "PasswordAuthentication": "no",
            "DisableForwarding": "yes",
            "Subsystem": "sftp internal-sftp",
            "ForceCommand": " ".join(["internal-sftp", *sftp_options]),
        }
        (config := folder / "sshd_config").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
        self._process = subprocess.Popen([program, "-D", "-f", config, "-E", folder / "sshd.log"])
        until(lambda: accepts_connections(self.port), what="sshd")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()

    def url(self, folder, pin=None):
        pin = f"fingerprint={self.fingerprint}" if pin is None else pin
        return f"sftp://{getpass.getuser()}@127.0.0.1:{self.port}{folder}?key_file={self.key_file}&{pin}"
