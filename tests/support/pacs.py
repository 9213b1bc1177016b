"""Send folders to a new Orthanc and print its statistics. Runs only in a network namespace of its own.

usage: unshare --net python -m tests.support.pacs IP ORTHANC STORESCU SCRATCH FOLDER...
"""

import json
import socket
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

from tests.support.processes import running, wait_until

DICOM_PORT, HTTP_PORT = 4242, 8042


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def main(ip, orthanc, storescu, scratch, *folders):
    links = json.loads(subprocess.check_output([ip, "-json", "link", "show", "up"]))
    assert not any(links), "this is not a new network namespace"
    subprocess.run([ip, "link", "set", "lo", "up"], check=True)
    storage, settings = str(Path(scratch, "orthanc")), Path(scratch, "orthanc.json")
    ports = {"DicomPort": DICOM_PORT, "HttpPort": HTTP_PORT}
    settings.write_text(json.dumps({"StorageDirectory": storage, "IndexDirectory": storage, **ports}))
    with running(subprocess.Popen([orthanc, settings], stdout=sys.stderr)):
        wait_until(lambda: is_listening(HTTP_PORT) and is_listening(DICOM_PORT))
        send = [storescu, "+sd", "+r", "--propose-jls-lossless", "127.0.0.1", str(DICOM_PORT), *folders]
        subprocess.run(send, check=True, stdout=sys.stderr)
        connection = HTTPConnection("127.0.0.1", HTTP_PORT)
        connection.request("GET", "/statistics")
        print(connection.getresponse().read().decode())


if __name__ == "__main__":
    main(*sys.argv[1:])
