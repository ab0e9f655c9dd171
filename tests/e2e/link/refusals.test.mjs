// Each way in which a transport can fail to reach a bridge gets its own words.
import { createServer } from 'node:net';
import { test } from 'node:test';
import { createServer as createTlsServer } from 'node:tls';
import { listen } from '../../fixtures/e2b/http.mjs';
import { makeCertificate } from '../../fixtures/e2b/tls.mjs';
import { command, defer, environment, scratch } from '../../fixtures/harness.mjs';
import { refused } from '../../fixtures/sandboxes.mjs';

const answering = (text) => createServer((socket) => socket.once('data', () => socket.end(text)));

test('what stands in the place of a bridge is named', async (t) => {
  const gangway = command(t, environment(t, { GANGWAY_TOKEN: 'token' }));
  const reach = async (scheme, server, ...flags) => {
    const { url, close } = await listen(server);
    defer(t, close);
    return gangway('jobs', url.replace('http', scheme), ...flags);
  };
  const stranger = createTlsServer(await makeCertificate(scratch(t), 'bridge.test'));

  await refused(gangway('jobs', 'ws://127.0.0.1:1'), /cannot reach a bridge at 127.0.0.1:1/);
  await refused(gangway('jobs', 'ftp://127.0.0.1:1'), /starts with ws:\/\/ or wss:\/\//);
  await refused(reach('wss', stranger), /cannot trust .*SSL_CERT_FILE/);
  await refused(reach('wss', answering('no TLS here\r\n\r\n')), /cannot reach a bridge at/);
  await refused(reach('ws', answering('SSH-2.0\r\n\r\n')), /is no Gangway bridge/);
  await refused(reach('ws', answering('HTTP/1.1 404 No\r\n\r\ngone')), /answered HTTP 404 \(gone\)/);
  await refused(reach('ws', answering(''), '--give-up', '1s'), /no bridge answered at/);
});
