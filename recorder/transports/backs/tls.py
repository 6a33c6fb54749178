"""Whose certificates are trusted: those that the client would trust without the proxy."""

import functools
import os
import ssl
import sys

from recorder.terminal import warn

_EXTRA_FILES = ("NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE")


@functools.cache
def tls_context() -> ssl.SSLContext:
    """The system's authorities, and those that a client's own variable adds."""
    if sys.platform == "darwin":
        import truststore  # OpenSSL does not read the Keychain, where a company puts its own

        context: ssl.SSLContext = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if file := ssl.get_default_verify_paths().cafile:  # SSL_CERT_FILE, or else OpenSSL's own
            context.load_verify_locations(file)
    else:
        context = ssl.create_default_context()
    for variable in filter(os.environ.get, _EXTRA_FILES):
        try:
            context.load_verify_locations(os.environ[variable])
        except OSError as error:  # Node, too, goes on without them
            warn(f"Cannot read the certificates that {variable} names: {error.strerror}.")
    return context
