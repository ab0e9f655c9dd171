// For all the JavaScript in the tree. It lives here with the packages; paths are from the top.
import js from '@eslint/js';
import globals from 'globals';

const PAGE = ['host/inspector/**'];

export default [
  js.configs.recommended,
  { ignores: PAGE, languageOptions: { globals: globals.nodeBuiltin } },
  { files: PAGE.map((dir) => `${dir}/*.{js,mjs}`), languageOptions: { globals: globals.browser } },
  {
    rules: {
      eqeqeq: ['error', 'smart'],
      'no-control-regex': 'off', // tests look for terminal control codes
      'no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
      'no-var': 'error',
      'prefer-const': ['error', { destructuring: 'all' }],
    },
  },
];
