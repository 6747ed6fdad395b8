use serde_json::{Value, json};
use toolyard_protocol::{Grant, Permissions};
use toolyard_tools::{ExtensionData, ToolError, ToolInvocation};

const PERMISSIONS: &str = "permissions";

/// The standing approvals of a thread or a turn. The approval stage adds them, and an agent keeps them in its log.
#[derive(Debug, Default)]
pub struct Grants(Vec<Grant>);

impl Grants {
    /// The access that `call` has in an environment beyond its sandbox, by the grants of its turn and its thread.
    pub fn for_call(call: &ToolInvocation, environment_id: &str) -> Permissions {
        let mut all = Permissions::default();
        let values = Self::of_kind(call, PERMISSIONS).into_iter().filter(|value| value[0] == environment_id);
        values
            .filter_map(|mut value| serde_json::from_value(value[1].take()).ok())
            .for_each(|more| all.extend(&more));
        all
    }

    /// The grant of such access. It fails for a path that is not UTF-8.
    pub fn permissions(environment_id: &str, permissions: &Permissions) -> Result<Grant, ToolError> {
        Ok(Grant::new(PERMISSIONS, json!([environment_id, serde_json::to_value(permissions)?])))
    }

    /// The values of the grants of one kind that `call` has.
    pub fn of_kind(call: &ToolInvocation, kind: &str) -> Vec<Value> {
        let of_scope = |scope: &ExtensionData| {
            scope.update(|Self(grants)| {
                grants
                    .iter()
                    .filter(|grant| grant.kind == kind)
                    .map(|grant| grant.value.clone())
                    .collect::<Vec<_>>()
            })
        };
        [call.thread().data(), call.turn().data()].into_iter().flat_map(of_scope).collect()
    }

    /// Ends all that the data of a turn or of a thread has.
    pub fn clear(scope: &ExtensionData) {
        scope.update(|Self(grants)| grants.clear());
    }

    /// Puts a grant in the data of a turn or of a thread, for as long as that is in memory.
    pub fn add(scope: &ExtensionData, grant: Grant) {
        scope.update(|Self(grants)| grants.push(grant));
    }
}
