// Runs Debezium's embedded connector from a file of properties, and sends its records to a broker as Kafka Connect would.
import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.io.FileReader;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;

public class Publish {
  public static void main(String[] arguments) throws Exception {
    var properties = new Properties();
    properties.load(new FileReader(arguments[0]));
    JsonConverter keys = new JsonConverter(), values = new JsonConverter();
    keys.configure(Map.of(), true);
    values.configure(Map.of("replace.null.with.default", false), false);
    Map<String, Object> settings = Map.of("bootstrap.servers", arguments[1], "compression.type", "lz4", "enable.metrics.push", false);
    var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    DebeziumEngine.create(Connect.class)
        .using(properties)
        .using((success, message, error) -> {
          System.err.println(message);
          Runtime.getRuntime().halt(1);
        })
        .notifying((events, committer) -> {
          for (var event : events) {
            SourceRecord record = event.value();
            byte[] key = keys.fromConnectData(record.topic(), record.keySchema(), record.key());
            byte[] value = values.fromConnectData(record.topic(), record.valueSchema(), record.value());
            producer.send(new ProducerRecord<>(record.topic(), key, value));
          }
          producer.flush();
          for (var event : events) committer.markProcessed(event);
          committer.markBatchFinished();
        })
        .build()
        .run();
  }
}
