//! What a spec cannot say: where a tool belongs, and what switches it on.

/// A heading, the page in `docs/reference` that says more, and its tools.
pub(super) type Section = (&'static str, &'static str, &'static [Switch]);

/// Tools, as names or as `namespace.*`, and what switches them on.
type Switch = (&'static [&'static str], &'static str);

#[rustfmt::skip]
pub(super) const SECTIONS: &[Section] = &[
    ("Shell", "bundled-tools.md#shell", &[
        (&["exec_command", "write_stdin"], "By default: `features.shell_tool` and `features.unified_exec`, with an environment"),
        (&["shell_command"], "By default: `features.shell_tool`, with an environment. It is direct with `features.unified_exec = false`, or if it is the model's `shell_type`"),
    ]),
    ("Patches", "bundled-tools.md#patches", &[
        (&["apply_patch"], "By default, with an environment, if the model's `apply_patch_tool_type` is `freeform`"),
    ]),
    ("Files", "bundled-tools.md#files", &[
        (&["read_file", "search_files", "edit_file", "write_file"], "By default, with an environment, for a model that was not trained on patches. `model_info.file_tools` sets it either way"),
    ]),
    ("Utilities and goals", "bundled-tools.md#utilities-and-goals", &[
        (&["update_plan"], "By default: `features.update_plan`. It is hidden in Plan mode"),
        (&["view_image"], "By default, with an environment. It is hidden from a model that takes no images"),
        (&["request_user_input"], "In Plan mode or with `features.default_mode_request_user_input`, in a root thread with somebody to ask"),
        (&["request_permissions"], "With `features.request_permissions_tool`, with an environment, unless `approval_policy` is `never`"),
        (&["wait_for_environment"], "With `features.deferred_executor`, with an environment"),
        (&["get_context_remaining", "new_context"], "With `features.token_budget`"),
        (&["clock.curr_time"], "With `features.current_time_reminder`"),
        (&["clock.sleep"], "With `features.current_time_reminder`, with its `sleep_tool = true`"),
        (&["read_output"], "With `features.kept_outputs`, or the extension `KeptOutputs`"),
        (&["list_available_plugins_to_install", "request_plugin_install"], "With the extension `Plugins`, with candidates and an approver. The `toolyard` command has no installer"),
        (&["get_goal", "create_goal", "update_goal"], "By default: `features.goals`, in a root thread"),
    ]),
    ("Tool search", "search.md", &[
        (&["tool_search"], "By default, while a tool is deferred, if the model has `supports_search_tool` and the tool mode is not `code_mode_only`"),
    ]),
    ("Code mode", "code-mode.md", &[
        (&["exec", "wait"], "With `features.code_mode`, `features.code_mode_only` or the model's `tool_mode`"),
    ]),
    ("MCP resources", "mcp.md", &[
        (&["list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"], "With an enabled server in `[mcp_servers]`"),
    ]),
    ("Agents", "bundled-tools.md#agents", &[
        (&["multi_agent_v1.*"], "By default: `features.multi_agent`, if the model's `multi_agent_version` is `v1` and the thread's depth is under `agents.max_depth`"),
        (&["collaboration.*"], "With `features.multi_agent_v2`, or a `multi_agent_version` of `v2`, in place of the first family"),
    ]),
    ("CSV jobs", "bundled-tools.md#csv-jobs", &[
        (&["spawn_agents_on_csv"], "With `features.enable_fanout`, in a thread that has an environment and may start agents"),
        (&["report_agent_job_result"], "For the worker of a job"),
    ]),
    ("Web", "bundled-tools.md#web", &[
        (&["web.run"], "With `features.standalone_web_search`. It has `search_query` only with a search service"),
        (&["web_search"], "With a `web_search` of `cached` or `live`, if the provider carries hosted tools and `web.run` is not planned"),
    ]),
    ("Memories", "bundled-tools.md#memories", &[
        (&["memories.*"], "With `features.memories`"),
    ]),
    ("Skills", "bundled-tools.md#skills", &[
        (&["skills.*"], "With `features.skills`, with at least one usable skill"),
    ]),
    ("Image generation", "bundled-tools.md#images", &[
        (&["image_gen.imagegen"], "With `features.image_generation`, with a key, a model that takes images, and a provider that is set up for it and carries namespaces"),
    ]),
];
