// Journals as rows: their stdio line by line, and one row for each other record.

/** @import {JournalRecord, Tone} from './types.js' */
import { asArray, asText } from './format.js';
import { Row, RowStore } from './rows.js';

/** @type {Record<string, Tone>} */
const RECORD_TONES = { stdin: 'busy', stderr: 'warn', gap: 'warn', signal: 'warn', restart: 'warn' };

/** Puts the bytes of one stream back together, since a record may end in mid-character. */
class Stream {
  /** The line whose end has not come yet. @type {?Row} */
  open = null;
  #decoder = new TextDecoder('utf-8', { ignoreBOM: true });

  /** @param {string | {base64: string}} data */
  decode(data) {
    if (typeof data === 'string') return this.#decoder.decode() + data;
    const bytes = Uint8Array.from(atob(data.base64), (character) => character.charCodeAt(0));
    return this.#decoder.decode(bytes, { stream: true });
  }
}

/** @param {JournalRecord} record */
function describeRecord({ type, data }) {
  if (type === 'gap') return 'Part of the journal is no longer kept.';
  if (type === 'spawned') return asArray(data?.argv).map(asText).join(' ');
  if (type === 'exited') return asText(data?.message);
  if (type === 'signal') return `${asText(data?.signal)}${data?.stop ? `, to stop it (${asText(data.stop)})` : ''}`;
  return asText(data);
}

export class Journal extends RowStore {
  /** The row that the last record went into. @type {?Row} */
  latest = null;
  #streams = new Map(['stdin', 'stdout', 'stderr'].map((name) => [name, new Stream()]));

  /** @param {JournalRecord} record @returns {Row[]} the rows that it began */
  take(record) {
    const stream = this.#streams.get(record.type);
    if (stream) return this.#takeBytes(record, stream);
    if (record.type === 'gap' || record.type === 'spawned') for (const each of this.#streams.values()) each.open = null;

    const row = this.#begin(record, 'notice');
    this.write(row, 'text', describeRecord(record));
    if (row.text !== asText(record.data)) this.write(row, 'output', asText(record.data));
    if (record.type === 'exited') row.tone = record.data?.status === 0 ? 'good' : record.data?.stopped ? '' : 'bad';
    if (record.type === 'signal' && record.data?.stop === 'request') row.tone = '';
    return [row];
  }

  /** @param {JournalRecord} record @param {Stream} stream */
  #takeBytes(record, stream) {
    const begun = [];
    const text = stream.decode(record.data);
    for (let at = 0; at < text.length;) {
      const newline = text.indexOf('\n', at);
      const end = newline < 0 ? text.length : newline;
      if (!stream.open || stream.open.dropped) {
        stream.open = this.#begin(record, 'line');
        begun.push(stream.open);
      }
      this.latest = stream.open;
      this.append(stream.open, 'text', text.slice(at, end));
      if (newline >= 0) stream.open = null;
      at = end + 1;
    }
    return begun;
  }

  /** @param {JournalRecord} record @param {'line' | 'notice'} kind */
  #begin(record, kind) {
    this.latest = this.add(new Row(kind, record.type.replace('_', ' '), record.time_us / 1000));
    this.latest.offset = record.offset;
    this.latest.tone = RECORD_TONES[record.type] ?? '';
    return this.latest;
  }
}
