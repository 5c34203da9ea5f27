"""Drives a node with stomp.py. The Go test in ../stomp_peers_test.go starts the nodes."""

import json
import os
import pathlib
import queue
import subprocess
import threading
import unittest
import urllib.parse
import uuid

import stomp

PATIENCE = 30


class Node:
    def __init__(self, name):
        self.site = pathlib.Path(os.environ[f"STOMP_{name}_SITE"])
        self.profile = json.loads((self.site / "python.json").read_text())
        self.stomp = ("127.0.0.1", int(os.environ[f"STOMP_{name}_PORT"]))
        self.http = ("127.0.0.1", urllib.parse.urlparse(self.profile["urls"][0]).port)

    def dxp(self, *args):
        command = [os.environ["STOMP_PROGRAM"], *args, "--profile", "python.json"]
        return subprocess.run(command, cwd=self.site, check=True, stdout=subprocess.PIPE, timeout=PATIENCE).stdout


PLAIN, SECURE = Node("PLAIN"), Node("SECURE")


class Inbox(stomp.ConnectionListener):
    def __init__(self):
        self.messages, self.receipts, self.errors, self.beats = (queue.Queue() for _ in range(4))
        self.on_message, self.on_receipt, self.on_error = self.messages.put, self.receipts.put, self.errors.put
        self.closed = threading.Event()
        self.on_disconnected = self.closed.set

    def on_heartbeat(self):
        self.beats.put(None)


class Cases:
    """What must work in every version, and over every transport."""

    node = PLAIN

    def login(self, connection):
        connection.connect("python", self.node.profile["secret"], wait=True)

    def connect(self, **options):
        connection = self.make(auto_decode=False, **options)
        connection.inbox = Inbox()
        connection.set_listener("inbox", connection.inbox)
        self.login(connection)
        self.addCleanup(lambda: connection.inbox.closed.is_set() or connection.disconnect())
        return connection

    def setUp(self):
        self.name = f"own.{uuid.uuid4().hex}"
        self.queue = f"/queue/{self.name}"
        self.c = self.connect()

    def sure(self, connection, call, *args, **headers):
        call(*args, receipt="sure", **headers)
        self.assertEqual(connection.inbox.receipts.get(timeout=PATIENCE).headers["receipt-id"], "sure")

    def take(self, connection, body):
        frame = connection.inbox.messages.get(timeout=PATIENCE)
        self.assertEqual(frame.body, body)
        return frame.headers

    def naming(self, headers):
        return [headers["ack"]]

    def await_close(self):
        self.assertTrue(self.c.inbox.closed.wait(PATIENCE))

    def test_bodies_and_headers(self):
        self.c.subscribe(self.queue, "1", headers={"selector": "n > 5"})
        self.c.send(self.queue, "passed over", n="1")
        self.c.send(self.queue, "气温\n", content_type="text/plain", n="10", note="a:b\\d")
        self.c.send(self.queue, bytes(range(256)), n="6")
        self.assertEqual(self.take(self.c, "气温\n".encode())["note"], "a:b\\d")
        self.assertEqual(self.take(self.c, bytes(range(256)))["persistent"], "true")

    def test_acknowledgement_in_a_transaction(self):
        self.c.send(self.queue, "work")
        self.c.subscribe(self.queue, "1", ack="client")
        for end, count in (self.c.abort, "1"), (self.c.commit, "2"):
            headers = self.take(self.c, b"work")
            self.assertEqual(headers["JMSXDeliveryCount"], count)
            transaction = self.c.begin()
            self.c.ack(*self.naming(headers), transaction=transaction)
            self.c.send(self.queue, f"result {count}", transaction=transaction)
            self.sure(self.c, end, transaction)
        self.take(self.c, b"result 2")

    def test_request_and_reply(self):
        responder = self.connect()
        responder.subscribe(self.queue, "1")
        self.c.subscribe("/temp-queue/replies", "1")
        self.c.send(self.queue, "ask", headers={"reply-to": "/temp-queue/replies"})
        responder.send(self.take(responder, b"ask")["reply-to"], "answer")
        self.assertEqual(self.take(self.c, b"answer")["destination"], "/temp-queue/replies")

    def test_the_command_line_is_at_the_other_end(self):
        self.sure(self.c, self.c.send, self.queue, "气温")
        self.assertEqual(self.node.dxp("receive", self.name, "--count", "1"), "气温\n".encode())
        content = os.urandom(300_000)
        (self.node.site / "data.bin").write_bytes(content)
        self.node.dxp("put", self.name, "data.bin")
        self.c.subscribe(self.queue, "1")
        self.assertEqual(self.take(self.c, content)["dxp_file_name"], "data.bin")

    def test_an_error_names_its_cause(self):
        self.c.send("/queue/typo", "x")
        headers = self.c.inbox.errors.get(timeout=PATIENCE).headers
        self.assertEqual(headers["code"], "forbidden")
        self.assertIn("typo", headers["message"])
        self.await_close()


class LaterCases(Cases):
    """What STOMP 1.1 added."""

    def test_nack(self):
        self.c.send(self.queue, "again")
        self.c.subscribe(self.queue, "1", ack="client-individual")
        self.c.nack(*self.naming(self.take(self.c, b"again")))
        self.assertEqual(self.take(self.c, b"again")["redelivered"], "true")

    def test_heartbeats(self):
        c = self.connect(heartbeats=(1000, 200), heart_beat_receive_scale=100)
        c.inbox.beats.get(timeout=PATIENCE)
        self.sure(c, c.send, self.queue, "alive")


class Version10(Cases, unittest.TestCase):
    def make(self, **options):
        return stomp.Connection10([self.node.stomp], **options)

    def naming(self, headers):
        return [headers["message-id"]]


class Version11(LaterCases, unittest.TestCase):
    def make(self, **options):
        return stomp.Connection11([self.node.stomp], **options)

    def naming(self, headers):
        return [headers["message-id"], headers["subscription"]]


class Version12(LaterCases, unittest.TestCase):
    def make(self, **options):
        return stomp.Connection12([self.node.stomp], **options)


class ClientCertificate(LaterCases, unittest.TestCase):
    node = SECURE

    def make(self, **options):
        connection = stomp.Connection12([self.node.stomp], **options)
        pem = str(self.node.site / "python.pem")
        connection.set_ssl([self.node.stomp], key_file=pem, cert_file=pem, ca_certs=str(self.node.site / "ca.pem"))
        return connection

    def login(self, connection):
        connection.connect(wait=True)

    def await_close(self):
        # Over TLS, stomp.py takes the end of the stream for a pause. Its own reader has to close
        # the socket, since OpenSSL can crash when two threads use one connection.
        self.c.transport.running = False
        super().await_close()


class WebSocket(LaterCases, unittest.TestCase):
    def make(self, **options):
        return stomp.WSStompConnection([self.node.stomp], binary_mode=True, **options)


class SecureWebSocketOnTheHTTPPort(LaterCases, unittest.TestCase):
    node = SECURE

    def make(self, **options):
        connection = stomp.WSStompConnection([self.node.http], ws_path="/stomp", binary_mode=True, **options)
        connection.set_ssl([self.node.http], ca_certs=str(self.node.site / "ca.pem"))
        return connection


if __name__ == "__main__":
    unittest.main()
