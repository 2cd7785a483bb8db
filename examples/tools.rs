//! Gives the model a function of this program, and takes its answer as a typed value.
//!
//! ```text
//! cargo run --example tools -- "Can we ship 30 bolts and 5 gears today?"
//! ```

use std::process::ExitCode;

use codex_agent::{
    Client, Tool,
    policy::{printable, printable_lines},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

const STOCK: [(&str, u32); 3] = [("bolt", 120), ("gear", 2), ("spring", 0)];

#[derive(Deserialize, JsonSchema)]
struct Lookup {
    /// The part's name, in the singular.
    part: String,
}

// The model writes fields in this order, so it reasons before it decides.
#[derive(Deserialize, JsonSchema)]
struct Plan {
    reasoning: String,
    /// The parts of which there are too few.
    missing: Vec<String>,
    can_ship: bool,
}

#[tokio::main]
async fn main() -> ExitCode {
    let order = std::env::args().nth(1).unwrap_or("Can we ship 30 bolts and 5 gears today?".into());
    if let Err(error) = plan(&order).await {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn plan(order: &str) -> codex_agent::Result<()> {
    let stock = Tool::new("stock", "Tells how many of a part are in the warehouse.", |Lookup { part }| async move {
        // The model reads an error, and can try again.
        let (name, count) =
            STOCK.iter().find(|(name, _)| *name == part).ok_or("the parts are bolt, gear and spring")?;
        println!("looked up {name}: {count}");
        Ok(json!({ "in_stock": count }))
    });

    let client = Client::spawn().await?;
    let session = client.session(".").tool(stock).start().await?;
    let plan = session.run(order).output::<Plan>().await?.value;

    println!("{}", printable_lines(&plan.reasoning));
    match plan.can_ship {
        true => println!("ready to ship"),
        false => println!("waiting for: {}", printable(&plan.missing.join(", "))),
    }
    client.close().await
}
