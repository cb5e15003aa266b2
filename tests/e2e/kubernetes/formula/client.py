"""Runs on a worker for as long as a test does: writes to the API server, and calls the Service.

Each write that was acknowledged, and each call, is a line in a file under /root.
"""

import http.client
import itertools
import json
import ssl
import threading
import time

FAILURES = (OSError, http.client.HTTPException)


def note(name, line):
    with open(f"/root/{name}", "a") as file:
        print(line, file=file)


def write():
    tls = ssl.create_default_context(cafile="/etc/kubernetes/pki/ca.crt")
    tls.load_cert_chain("/root/admin.crt", "/root/admin.key")
    for number in itertools.count():
        name = f"write-{number}"
        body = json.dumps({"metadata": {"name": name}})
        server = http.client.HTTPSConnection("127.0.0.1", 6444, context=tls, timeout=5)
        try:
            server.request("POST", "/api/v1/namespaces/default/configmaps", body)
            created = server.getresponse().status == 201
        except FAILURES:
            created = False
        server.close()
        note("acknowledged" if created else "refused", name)
        time.sleep(0.5)


def call():
    while True:
        service = http.client.HTTPConnection("10.96.0.80", timeout=5)
        try:
            service.request("GET", "/")
            note("calls", service.getresponse().read().decode().strip())
        except FAILURES as error:
            note("calls", f"failed at {time.strftime('%T')}: {error!r}")
        service.close()
        time.sleep(0.1)


threading.Thread(target=write).start()
call()
