"""Whose certificates are trusted."""

import functools
import ssl
import sys


@functools.cache
def keychain_context() -> ssl.SSLContext | None:
    """On macOS, OpenSSL does not read the Keychain, where a company puts its own authority.

    None elsewhere: Python's default context reads the system's store there.
    """
    if sys.platform != "darwin":
        return None
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if file := ssl.get_default_verify_paths().cafile:  # SSL_CERT_FILE, or else OpenSSL's own
        context.load_verify_locations(file)
    return context
