// A peer: the usual relay of a child's stdio on Node's `ws`, with backpressure both ways.
// Usage: node ws-relay.mjs PROGRAM [ARG]...   Prints its port.
import { spawn } from 'node:child_process';
import { createWebSocketStream, WebSocketServer } from 'ws';

const [program, ...args] = process.argv.slice(2);
const server = new WebSocketServer({ host: '127.0.0.1', port: 0 }, () => console.log(server.address().port));

server.on('connection', (socket) => {
  const child = spawn(program, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const link = createWebSocketStream(socket);
  link.on('error', () => child.kill()).pipe(child.stdin).on('error', () => {});
  child.stdout.pipe(link);
  socket.on('close', () => child.kill());
});
