import type { HarnessV1 } from '@ai-sdk/harness';
import { harnessIdOf, savedState, startSession } from './session.js';
import type { GangwaySettings } from './settings.js';
import { builtinTools } from './tools.js';

export type { GangwaySettings };

/** A `harness` for `HarnessAgent` that runs the agent under Gangway's bridge. */
export function createGangway(settings: GangwaySettings = {}): HarnessV1<typeof builtinTools> {
  const { agent = 'claude' } = settings;
  return {
    specificationVersion: 'harness-v1',
    harnessId: harnessIdOf(agent),
    builtinTools,
    supportsBuiltinToolApprovals: true,
    supportsBuiltinToolFiltering: agent === 'claude',
    lifecycleStateSchema: savedState,
    doStart: (options) => startSession(settings, options),
  };
}
