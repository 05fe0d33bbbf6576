import threading

from OpenSSL import SSL
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler, TLS_FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

PASSWORD = "s3cret/päss"


class Ftp:
    """A throwaway FTP server for `folder`. With a trustme `certificate`, it demands TLS.

    `behaviour` overrides attributes and methods of pyftpdlib's handler.
    """

    def __init__(self, folder, certificate=None, **behaviour):
        authorizer = DummyAuthorizer()
        authorizer.add_user("partner", PASSWORD, str(folder), perm="elradfmw")
        behaviour |= {"authorizer": authorizer, "auth_failed_timeout": 0}
        if certificate:
            context = SSL.Context(SSL.TLS_SERVER_METHOD)
            with certificate.private_key_and_cert_chain_pem.tempfile() as pem:
                context.use_certificate_chain_file(pem)
                context.use_privatekey_file(pem)
            behaviour |= {"ssl_context": context, "tls_control_required": True, "tls_data_required": True}
        handler = type("Handler", (TLS_FTPHandler if certificate else FTPHandler,), behaviour)
        self._server = FTPServer(("127.0.0.1", 0), handler, ioloop=IOLoop())
        self.port = self._server.address[1]
        self.url = f"{'ftps' if certificate else 'ftp'}://partner:s3cret%2Fp%C3%A4ss@127.0.0.1:{self.port}"
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._thread.join()

    def _serve(self):
        while not self._closing.is_set():
            self._server.ioloop.loop(timeout=0.02, blocking=False)
        self._server.close_all()
