//! The stored messages of a local namespace: damage, deletion, and how many queues it may have.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::documents::{id_of, namespace, queue, setting, template};
use crate::harness::{Serve, eventually};

impl Serve {
    /// The folder of its only namespace.
    fn messages_folder(&self) -> PathBuf {
        fs::read_dir(self.data().join("namespaces")).unwrap().next().unwrap().unwrap().path()
    }

    /// Leaves messages in a queue, by a client whose frames are all written at once.
    fn fill(&self, queue: &str, count: u8) {
        let keys = self.run(&["keys", "orders"]).ok();
        let field =
            |name: &str| keys.trim().split(';').find_map(|it| it.strip_prefix(name)).unwrap();
        let text = |code: u8, text: &str| [&[code, text.len() as u8], text.as_bytes()].concat();
        let list = |descriptor: u8, fields: &[&[u8]]| {
            let head =
                [0, 0x53, descriptor, 0xc0, fields.concat().len() as u8 + 1, fields.len() as u8];
            [&head[..], &fields.concat()].concat()
        };
        let frame = |kind: u8, body: Vec<u8>| {
            [&(body.len() as u32 + 8).to_be_bytes()[..], &[2, kind, 0, 0], &body].concat()
        };
        let login = format!("\0{}\0{}", field("SharedAccessKeyName="), field("SharedAccessKey="));
        let (null, zero, target) = (&[0x40][..], &[0x43][..], list(0x29, &[&text(0xa1, queue)]));
        let mut frames = vec![
            b"AMQP\x03\x01\0\0".to_vec(),
            frame(1, list(0x41, &[&text(0xa3, "PLAIN"), &text(0xa0, &login)])),
            b"AMQP\0\x01\0\0".to_vec(),
            frame(0, list(0x10, &[&text(0xa1, "test")])),
            frame(0, list(0x11, &[null, zero, zero, zero])),
            frame(0, list(0x12, &[&text(0xa1, "out"), zero, &[0x42], null, null, null, &target])),
        ];
        for number in 0..count {
            let data = [&[0, 0x53, 0x75][..], &text(0xa0, &format!("order {number}."))].concat();
            frames.push(frame(0, [list(0x14, &[zero, &[0x52, number]]), data].concat()));
        }
        frames.push(frame(0, list(0x18, &[])));
        let mut stream = TcpStream::connect(field("Endpoint=sb://").trim_end_matches('/')).unwrap();
        stream.write_all(&frames.concat()).unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
    }

    fn message_count(&self, queue: &str) -> Value {
        let api = self.api();
        api.get(&format!("{}/queues/{queue}", api.namespace("orders")))["properties"]["messageCount"]
            .take()
    }

    #[track_caller]
    fn await_damage(&self) -> String {
        eventually("damage", || self.troubles("orders").contains(&"damaged".into()).then_some(()));
        self.status("orders")["trouble"].as_str().unwrap().to_owned()
    }
}

#[test]
fn a_damaged_message_shows_everywhere_until_its_loss_is_accepted() {
    let (mut serve, hook) = (Serve::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut autoscale = setting("autoscale", &id_of("orders"), [1, 1], &[]);
    let uri = format!("http://{}", hook.local_addr().unwrap());
    let webhook = json!({"serviceUri": uri, "properties": {"autobus.alerts": "true"}});
    autoscale["properties"]["notifications"] =
        json!([{"operation": "Scale", "webhooks": [webhook]}]);
    serve.deploy(&template(&[namespace("orders"), queue("orders", "new"), autoscale]));
    serve.fill("new", 5);
    assert!(serve.run(&["accept-loss", "orders"]).failed(1).contains("no loss"));
    serve.stop();
    let log = serve.messages_folder().join("0000000000.records");
    let mut bytes = fs::read(&log).unwrap();
    let at = bytes.windows(8).position(|bytes| bytes == b"order 2.").unwrap();
    bytes[at] ^= 1;
    fs::write(log, bytes).unwrap();

    serve.restart();
    const SAID: &str = "'new' lost 1 message.";
    assert!(serve.await_damage().contains(SAID));
    assert_eq!(serve.message_count("new"), 4);
    assert!(serve.messages_folder().join("damaged/0000000000.records").exists());
    let metrics = serve.api().get("/metrics").to_string();
    let gauge = metrics.split("\\n").find(|it| it.starts_with("autobus_namespace_lost_messages"));
    assert!(gauge.unwrap().ends_with("} 1.0"), "{metrics}");
    hook.set_nonblocking(true).unwrap();
    let (mut call, mut told) = (eventually("a notification", || hook.accept().ok()).0, Vec::new());
    eventually("its text", || {
        call.set_nonblocking(true).unwrap();
        let _ = call.read_to_end(&mut told);
        String::from_utf8_lossy(&told).contains(SAID).then_some(())
    });
    call.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
    eventually("its delivery", || {
        serve.run(&["history", "orders", "--all"]).ok().contains("Told http").then_some(())
    });

    serve.kill();
    serve.restart();
    serve.await_damage();
    serve.run(&["accept-loss", "orders"]).ok();
    assert_eq!(serve.troubles("orders"), [""; 0]);
    assert_eq!(serve.run(&["history", "orders", "--all"]).ok().matches("damaged.").count(), 2);
}

#[test]
fn without_its_folder_a_namespace_waits_for_it_or_for_a_person() {
    let mut serve = Serve::start();
    serve.deploy(&template(&[namespace("orders"), queue("orders", "new")]));
    serve.fill("new", 3);
    let (volume, unmounted) = (serve.data().join("namespaces"), serve.path("unmounted"));
    for is_restored in [true, false] {
        serve.stop();
        fs::rename(&volume, &unmounted).unwrap();
        serve.restart();
        assert!(serve.await_damage().contains("autobus accept-loss orders"));
        assert_eq!(serve.message_count("new"), Value::Null);
        if is_restored {
            _ = fs::remove_dir(&volume);
            fs::rename(&unmounted, &volume).unwrap();
        } else {
            serve.run(&["accept-loss", "orders"]).ok();
        }
        let count = eventually("it to start", || serve.message_count("new").as_u64());
        assert_eq!(count, if is_restored { 3 } else { 0 });
        eventually("calm", || serve.troubles("orders").is_empty().then_some(()));
    }

    eventually("its first report", || serve.status("orders")["cpu"].as_f64());
    serve.stop();
    fs::remove_dir_all(&volume).unwrap();
    fs::rename(&unmounted, &volume).unwrap();
    serve.restart();
    assert!(serve.await_damage().contains("Another store has taken the place"));
}

#[test]
fn any_number_of_queues_that_are_deleted_while_it_is_down_give_back_their_space() {
    let mut serve = Serve::start();
    let names: Vec<_> = (0..110).map(|number| format!("q{number}")).collect();
    let queues = names.iter().map(|name| queue("orders", name));
    serve.deploy(&template(&queues.chain([namespace("orders")]).collect::<Vec<_>>()));
    serve.fill("q0", 3);
    serve.stop();
    let (folder, aside) = (serve.messages_folder(), serve.path("aside"));
    fs::rename(&folder, &aside).unwrap();
    serve.restart();
    serve.await_damage();
    let api = serve.api();
    for name in &names {
        api.call("DELETE", &format!("{}/queues/{name}", api.namespace("orders"))).ok();
    }

    fs::rename(aside, &folder).unwrap();
    eventually("it to start", || serve.troubles("orders").is_empty().then_some(()));
    eventually("the space", || (!folder.join("0000000000.records").exists()).then_some(()));
}

#[test]
fn an_idle_queue_is_deleted() {
    let (serve, mut brief) = (Serve::start(), queue("orders", "brief"));
    brief["properties"] = json!({"autoDeleteOnIdle": "PT1S"});
    serve.deploy(&template(&[namespace("orders"), brief, queue("orders", "lasting")]));
    let (api, queues) = (serve.api(), format!("{}/queues", serve.api().namespace("orders")));
    eventually("it to go", || {
        (api.call("GET", &format!("{queues}/brief")).status == 404).then_some(())
    });
    assert_eq!(serve.message_count("lasting"), 0);
}

#[test]
fn a_unit_holds_a_thousand_queues() {
    let serve = Serve::start();
    for half in ["a", "b"] {
        let queues = (0..500).map(|number| queue("orders", &format!("{half}{number}")));
        serve.deploy(&template(&queues.chain([namespace("orders")]).collect::<Vec<_>>()));
    }
    let api = serve.api();
    let one_more =
        || api.send("PUT", &format!("{}/queues/more", api.namespace("orders")), &json!({}));
    assert_eq!(one_more().error(), (409, "QuotaExceeded"));
    serve.run(&["scale", "orders", "2"]).ok();
    one_more().ok();

    assert!(serve.run(&["scale", "orders", "1"]).failed(1).contains("1001 queues"));
    let smaller = json!({"location": "eastus", "sku": {"name": "Premium", "capacity": 1}});
    assert_eq!(api.send("PUT", &api.namespace("orders"), &smaller).error(), (409, "QuotaExceeded"));
}
