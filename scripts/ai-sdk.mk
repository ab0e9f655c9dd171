# The npm package in host/ai-sdk/: its linters, its tarball and its tests.

.PHONY: ai-sdk lint-ai-sdk test-ai-sdk

AI_SDK       := host/ai-sdk
AI_SDK_TOOLS := $(AI_SDK)/node_modules
AI_SDK_STAGE := $(OUT)/ai-sdk/package

$(AI_SDK_TOOLS)/.package-lock.json: $(AI_SDK)/package-lock.json
	$(call step,NPM,$(AI_SDK)/package.json)
	$Q scripts/packages.sh node
	$Q npm ci --prefix $(AI_SDK) --include=dev --loglevel=error >/dev/null

lint: $(if $(FILES),$(if $(filter $(AI_SDK)/%.ts,$(FILES)),lint-ai-sdk),lint-ai-sdk)

lint-ai-sdk: $(AI_SDK_TOOLS)/.package-lock.json
	$Q $(NODE) $(AI_SDK_TOOLS)/typescript/bin/tsc --project $(AI_SDK) --noEmit
	$Q $(NODE) $(AI_SDK_TOOLS)/eslint/bin/eslint.js --config $(AI_SDK)/eslint.config.mjs \
		--max-warnings 0 $(AI_SDK)/src

# The tarball carries the command that was built here, for this platform.
ai-sdk: $(OUT)/gangway $(AI_SDK_TOOLS)/.package-lock.json
	$(call step,PACK,$(OUT)/ai-sdk)
	$Q rm -rf $(OUT)/ai-sdk
	$Q $(NODE) $(AI_SDK_TOOLS)/typescript/bin/tsc --project $(AI_SDK) --outDir $(AI_SDK_STAGE)/dist
	$Q cp $(AI_SDK)/package.json $(AI_SDK)/README.md LICENSE $(AI_SDK_STAGE)
	$Q bin=$(AI_SDK_STAGE)/bin/$$($(NODE) -p 'process.platform + "-" + process.arch') && \
		mkdir -p $$bin && cp $< $$bin
	$Q cd $(OUT)/ai-sdk && npm pack --loglevel=error ./package

test-ai-sdk: ai-sdk node-packages
	$Q GANGWAY_BUILD='$(OUT)' $(SDK_NODE) tests/run.mjs --plain \
		$(or $(FILES),$(wildcard tests/ai-sdk/*.test.mjs))
