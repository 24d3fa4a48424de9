//! Several replicas on one PostgreSQL database. With `--nocapture` the tests print what they time.

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::net::{TcpListener, UnixStream};
use tokio::sync::watch;

use super::notifications::{Receiver, notifying};
use super::stand_in::{Namespace, Resize, StandIn};
use super::{asked, assert_says};
use crate::documents::orders;
use crate::harness::{RUNTIME, Serve, eventually};
use crate::postgres::Postgres;

impl Serve {
    fn leads(&self) -> bool {
        self.api().get("/metrics").as_str().unwrap().contains("\nautobus_leader 1\n")
    }

    fn await_lease(&self, held: bool) {
        eventually("the lease to move", || (self.leads() == held).then_some(()));
    }
}

/// A leader and its standby.
fn replicas(azure: &StandIn, postgres: &Postgres) -> [Serve; 2] {
    let url = postgres.url("postgres");
    let replicas = [(); 2].map(|()| azure.serve().env("AUTOBUS_DATABASE", &url).started());
    assert_eq!(replicas.each_ref().map(Serve::leads), [true, false]);
    replicas
}

/// A way to the database that can be cut as a firewall cuts it: with silence, and no error.
struct Link {
    url: String,
    is_cut: watch::Sender<bool>,
}

impl Link {
    fn to(postgres: &Postgres) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("postgres://autobus@{}/postgres", listener.local_addr().unwrap());
        let socket = postgres.folder().join(".s.PGSQL.5432");
        let (is_cut, cut) = watch::channel(false);
        RUNTIME.spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let Ok(mut server) = UnixStream::connect(&socket).await else { return };
                let mut cut = cut.clone();
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = cut.wait_for(|&cut| cut) => {}
                        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => return,
                    }
                    // Mending the link does not bring an old connection back.
                    _ = tokio::io::copy(&mut client, &mut tokio::io::sink()).await;
                });
            }
        });
        Self { url, is_cut }
    }
}

#[test]
#[ignore = "second tier: needs PostgreSQL"]
fn an_order_through_the_standby_is_carried_out_and_a_clean_stop_hands_over() {
    let (azure, postgres) = (StandIn::start(), Postgres::start());
    let id = azure.add(Namespace::orders());
    let [mut leader, standby] = replicas(&azure, &postgres);
    standby.apply(&id);
    let api = standby.api();
    let scale = |units: u64| {
        let began = Instant::now();
        api.send("PUT", "/autobus/v1/namespaces/orders/scale", &json!({"units": units})).ok();
        eventually("the write", || (asked(&azure, &id).last() == Some(&units)).then_some(()));
        println!("order to write: {:.2?}", began.elapsed());
        standby.await_units("orders", units);
    };
    [2, 4, 8].into_iter().for_each(scale);
    assert_eq!(leader.changes("orders"), standby.changes("orders"));

    let began = Instant::now();
    assert!(leader.stop().unwrap().success());
    standby.await_lease(true);
    println!("SIGTERM to takeover: {:.2?}", began.elapsed());
    scale(16);
    assert_eq!(asked(&azure, &id), [2, 4, 8, 16]);
    assert!(!leader.started().leads());
}

#[test]
#[ignore = "second tier: needs PostgreSQL"]
fn after_a_kill_the_standby_goes_on_with_cooldowns_resizes_and_notifications() {
    let (azure, postgres, hook) = (StandIn::start(), Postgres::start(), Receiver::start(&[503]));
    let busy = Namespace { cpu: |_| Some(90.0), ..Namespace::new(1, "cooling") };
    let mut busy = busy.handed_over();
    // So low that the rule still fires on 2 units, and has to wait for its cooldown.
    let rules = &mut busy.setting.as_mut().unwrap()["properties"]["profiles"][0]["rules"];
    rules[0]["metricTrigger"]["threshold"] = json!(40);
    let cooling = azure.add(busy);
    let orders = notifying(json!({"webhooks": [{"serviceUri": hook.url}]}));
    let resizing = azure.add(Namespace { resize: Resize::Lasts, ..orders });
    let [mut leader, standby] = replicas(&azure, &postgres);
    leader.apply(&cooling);
    leader.await_event("cooling", "changed");
    leader.apply(&resizing);
    hook.await_bodies(1);

    leader.kill();
    let killed = Instant::now();
    azure.edit(&resizing, |namespace| namespace.resize = Resize::Works);
    let evaluated = eventually("an evaluation", || {
        let world = azure.world();
        let last = *world.namespaces[&cooling.to_lowercase()].measured.last()?;
        // The leader's last request may have been on its way.
        Some(last.saturating_duration_since(killed)).filter(|after| after.as_secs() > 1)
    });
    println!("kill -9 to first evaluation: {evaluated:.2?}");
    assert!(evaluated < Duration::from_secs(30) && standby.leads());

    let bodies = hook.await_bodies(2);
    assert_eq!(bodies[0], bodies[1]);
    standby.await_units("orders", 2);
    standby.evaluate("cooling");
    assert_says(&standby.status("cooling")["reason"], "cool");
    for (name, id) in [("cooling", &cooling), ("orders", &resizing)] {
        assert_eq!((asked(&azure, id), standby.changes(name)), (vec![2], vec![(1, 2)]), "{name}");
    }
}

#[test]
#[ignore = "second tier: needs PostgreSQL"]
fn a_replica_without_its_database_writes_nothing_and_comes_back_with_it() {
    let (azure, postgres) = (StandIn::start(), Postgres::start());
    let mut small = Namespace::orders();
    small.setting.as_mut().unwrap()["properties"]["profiles"][0]["capacity"]["maximum"] =
        json!("1");
    let (id, link) = (azure.add(small), Link::to(&postgres));
    let serve = azure.serve().env("AUTOBUS_DATABASE", &link.url).started();
    serve.apply(&id);
    // When the pin ends, the maximum calls for a write with no further order.
    serve.run(&["pin", "orders", "4", "--for", "10s"]).ok();
    let pin_ends = Instant::now() + Duration::from_secs(10);
    serve.await_units("orders", 4);

    link.is_cut.send_replace(true);
    let api = serve.api();
    assert_eq!(["/healthz", "/readyz"].map(|path| api.call("GET", path).status), [200, 503]);
    serve.await_lease(false);
    std::thread::sleep(pin_ends + Duration::from_secs(2) - Instant::now());
    assert_eq!(asked(&azure, &id), [4]);

    link.is_cut.send_replace(false);
    let mended = Instant::now();
    eventually("the write", || (asked(&azure, &id) == [4, 1]).then_some(()));
    println!("mended link to write: {:.2?}", mended.elapsed());
    eventually("readiness", || (api.call("GET", "/readyz").status == 200).then_some(()));
}

#[test]
#[ignore = "second tier: needs PostgreSQL"]
fn a_local_namespace_stays_with_its_machine() {
    let (azure, postgres) = (StandIn::start(), Postgres::start());
    let [leader, mut host] = replicas(&azure, &postgres);
    host.deploy(&orders([1, 1]));
    leader.run(&["scale", "orders", "4"]).ok();
    host.await_units("orders", 4);
    let keys = host.run(&["keys", "orders"]).ok();

    host.stop();
    leader.run(&["scale", "orders", "2"]).ok();
    assert_eq!(leader.status("orders")["units"], 4);
    assert!(!leader.data().join("namespaces").exists());

    host.restart();
    leader.await_units("orders", 2);
    assert_eq!(host.run(&["keys", "orders"]).ok(), keys);
    host.run(&["load", "orders", "--rate", "10", "--for", "1s"]).ok();
}
