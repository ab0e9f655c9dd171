// The real Codex, in the scenarios that all agents share.
import { scenarios } from '../../fixtures/agent-scenarios.mjs';

scenarios('codex');
