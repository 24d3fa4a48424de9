//! The AMQP encoding.

use crate::amqp::{Descriptor, Item, Malformed, Message, Stamp, Value};

fn read(mut bytes: &[u8]) -> Result<Value<'_>, Malformed> {
    Value::read(&mut bytes)
}

#[test]
fn reads_short_forms_symbolic_descriptors_and_arrays() {
    let bytes = b"\x00\xa3\x0eamqp:open:list\xc0\x0e\x02\xa1\x02id\xe0\x07\x02\xa3\x01a\x02bc";
    let open = read(bytes).unwrap();
    let [id, symbols, absent] = open.fields();
    assert_eq!((open.descriptor(), id.text()), (Some(Descriptor::Open), Some("id")));
    assert!(symbols.items().map(Value::text).eq([Some("a"), Some("bc")]));
    assert!(absent.is_null());
}

#[test]
fn integers_keep_their_sign_and_must_fit() {
    assert_eq!(read(b"\x55\xff").unwrap().integer(), Some(-1_i64));
    assert_eq!(read(b"\x52\xff").unwrap().integer(), Some(255_i64));
    assert_eq!(read(&Item::Int(-5).to_vec()).unwrap().integer::<u32>(), None);
    assert_eq!(read(b"\x43").unwrap().integer(), Some(0_u8));
}

#[test]
fn a_composite_is_written_with_every_field() {
    let bytes = Item::Composite(Descriptor::Error, &[Item::Symbol("amqp:not-found")]).to_vec();
    assert_eq!(read(&bytes).unwrap().items().count(), 3);
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| {
        (0..depth).fold(Item::Null.to_vec(), |inner, _| Item::List(&[Item::Raw(&inner)]).to_vec())
    };
    assert!(read(&nested(64)).is_ok());
    assert!(read(&nested(65)).is_err());
    assert!(read(&[b"\x00\x44".repeat(5000), Item::Null.to_vec()].concat()).is_err());
    assert!(read(&[0; 5000]).is_err());
}

#[test]
fn lies_about_size_and_content_are_caught() {
    let cases: [(&str, &[u8]); 5] = [
        ("billions of nulls", b"\xf0\x00\x00\x00\x05\xff\xff\xff\xff\x40"),
        ("a binary past the end", b"\xb0\xff\xff\xff\xff"),
        ("a list that is short", b"\xc0\x02\x02\x40"),
        ("a key with no value", b"\xc1\x02\x01\x40"),
        ("a string that is not UTF-8", b"\xa1\x01\xff"),
    ];
    for (name, bytes) in cases {
        assert!(read(bytes).is_err(), "{name}");
    }
}

#[test]
fn stamping_keeps_the_bare_message_and_replaces_stale_annotations() {
    let annotations = [
        (Item::Symbol("x-opt-locked-until"), Item::Timestamp(1)),
        (Item::Symbol("x-opt-sequence-number"), Item::Long(1)),
        (Item::Symbol("mine"), Item::Int(7)),
    ];
    let bare = b"\x00\x53\x73\xc0\x04\x01\xa1\x01i\x00\x53\x74\xc1\x06\x02\xa1\x01k\x54\x01\x00\x53\x75\xa0\x01b";
    let sent = [
        &Item::Described(Descriptor::MessageAnnotations, &Item::Map(&annotations)).to_vec()[..],
        bare,
    ]
    .concat();
    let stamp = Stamp {
        sequence: 9,
        default_id: 0,
        enqueued_at: 5,
        expires_at: None,
        delivery_count: 0,
        state: 0,
        lock: None,
    };
    let mut out = Vec::new();
    Message::read(&sent).unwrap().write_stamped(&stamp, &[], &mut out);

    assert!(out.ends_with(bare));
    let annotations = Message::read(&out).unwrap().annotations;
    let found = ["x-opt-sequence-number", "mine", "x-opt-locked-until"]
        .map(|key| annotations.get(key).integer());
    assert_eq!(found, [Some(9), Some(7), None]);
}
