// The real Claude Code, in the scenarios that all agents share.
import { scenarios } from '../../fixtures/agent-scenarios.mjs';

scenarios('claude');
