#include "runner/FrontendFlags.h"
#include "runner/Version.h"
#include "runner/serve/Server.h"

namespace ingot::serve {

using namespace runner;

namespace {

CLI::Option *addText(CLI::App &app, const std::string &flag, std::optional<std::string> &target,
                     const std::string &help) {
  return app.add_option_function<std::string>(
      flag, [&target](const std::string &text) { target = text; }, help);
}

} // namespace

void addServerFlags(CLI::App &app, ServerOptions &options) {
  app.add_option("--host", options.host, "The address to listen on")->capture_default_str();
  addCount<uint16_t>(app, "--port", options.port, "Default: 8080; 0 takes any that is free");
  addText(app, "--api-key", options.apiKey, "Clients must send this; default: $INGOT_API_KEY");
  app.add_option("--allow-origin", options.origins,
                 "Web pages from here may call the server, or from anywhere with '*'; repeatable")
      ->allow_extra_args(false)
      ->delimiter(',');
  app.add_flag("--no-request-log", options.isUnlogged, "Write no line for each request");
  app.add_option("--model-name", options.modelNames,
                 "The name that clients ask for; once for each model")
      ->allow_extra_args(false);
  addSize(app, "--kv-memory", options.common.kvMemory,
          "For each model's KV cache: bytes, KiB, MiB or GiB");
  app.add_option_function<float>(
      "--memory-utilization", [&options](float share) { options.utilization = share; },
      concat("The share of memory for the models and their caches; default: ",
             ServerOptions::DefaultUtilization));
  addSize(app, "--prefix-memory", options.prefixMemory,
          "How much of the cache keeps earlier prompts; 0 turns reuse off. Default: all of "
          "--kv-memory, or else one context");
  addSize(app, "--request-memory", options.requestMemory,
          "For the bodies and answers of all requests; one may take half. Default: 256MiB");
  addCount(app, "--threads", options.common.threads,
           "Default: the cores that this process may use");
  addCount(app, "--batch-size", options.batchSize,
           concat("Tokens in a step; default: ", options.batchSize), 1U);
  addCount(app, "--max-requests", options.maxRequests,
           concat("Running and waiting, for each model; default: ", options.maxRequests), 1U);
  addCount(app, "--max-connections", options.maxConnections,
           concat("Default: ", options.maxConnections), 1U);
  addSpeculationFlags(app, options.common);
  app.add_option("--chat-template", options.common.chatTemplatePath,
                 "A Jinja file to use instead of the model's own template");
  addCodeFlags(app, options.common);
}

std::optional<ServerOptions> parseServerFlags(int argc, char **argv) {
  ServerOptions options;
  CLI::App app("Serves models that `ingot export` made, through OpenAI's and Anthropic's APIs.",
               "ingot-serve");
  app.set_version_flag("--version", versionLine("ingot-serve"));
  std::vector<std::string> paths;
  app.add_option("model", paths, "One .so that `ingot export` made, or several")->required();
  app.add_option("-z,--tokenizer-path", options.common.tokenizerPath, "Default: the model's own");
  addServerFlags(app, options);
  app.footer("Example:\n  ingot-serve chat.so embedder.so --port 8080");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError &error) {
    refuseUsage(app, error, argc, argv);
  }
  for (const std::string &path : paths)
    options.models.push_back({path});
  return options;
}

} // namespace ingot::serve
