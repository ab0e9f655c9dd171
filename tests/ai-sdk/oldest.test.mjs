import { scenarios } from './scenarios.mjs';

await scenarios('1.0.41');
